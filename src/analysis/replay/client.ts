import { isIP } from 'node:net';
import { Role } from '../../commands/command.js';
import { unspell } from '../../keys/spelling.js';
import type { InputOp } from '../../recording/input.js';
import { type Argument, encodeCommand } from '../../resp/encode.js';
import { ReplyKind } from '../../traffic/op.js';
import { wasSentAfter } from '../connections.js';
import { endsTransaction, hasRun } from './continuity.js';
import { type Link, Purpose, Sending } from './link.js';

/** What a recorded client needs from the replay around it. */
export interface Target {
  /** Whether clients wait for replies where the recorded ones did. */
  readonly keepsWaits: boolean;
  /** The server for the op's key; undefined if it has none. */
  addressOf(op: InputOp): string | undefined;
  readonly firstAddress: string;
  /** A connection that is already logging in. */
  open(address: string): Link;
  send(link: Link, sending: Sending): void;
}

const UNKNOWN_DB = -1;
const MULTI = encodeCommand(['MULTI']);
const DISCARD = encodeCommand(['DISCARD']);

function encodeOp(op: InputOp): Buffer {
  const args: Buffer[] = [];
  for (let arg = 0; arg < op.argCount; arg++) args.push(op.arg(arg));
  return encodeCommand(args);
}

/** Stands in for one recorded connection: one of its own, or against a cluster one for each node that it needs. */
export class ReplayClient {
  private readonly links = new Map<string, Link>();
  private address: string | undefined;
  private finishedMs = 0;
  /** MULTI waits for the next command, whose key says which node the transaction belongs on. */
  private heldMulti: Sending | null = null;
  private inMulti = false;
  private stretch = -1;
  /** Whether any transaction whose start is missing is known to have run or to be over. */
  private isInStep = false;
  /** Hashes of the keys that its transaction watches or writes. They are touched when EXEC runs. */
  private transactionKeys: number[] = [];

  constructor(private readonly target: Target) {}

  /** Whether it could be closed without changing what the replay does. */
  get isAtRest(): boolean {
    return !this.inMulti && this.heldMulti === null && [...this.links.values()].every((link) => link.isIdle);
  }

  /** Whether the op is safe to send although its MULTI may be missing. A transaction that a gap cuts is discarded. */
  follows(op: InputOp, stretch: number): boolean {
    if (stretch !== this.stretch) {
      this.abandonTransaction();
      this.stretch = stretch;
      this.isInStep = false;
    }
    this.isInStep ||= hasRun(op);
    return endsTransaction(op.command.role) ? this.isInTransaction : this.isInStep;
  }

  /** The hashes of the keys whose writes the op, just sent, has to stay in order with. */
  orderedKeys(op: InputOp): number[] {
    const { role, writes } = op.command;
    const keys = writes || role === Role.Watch ? Array.from({ length: op.keyCount }, (_, key) => op.keyHash(key)) : [];
    if (this.inMulti || role === Role.Watch) {
      for (const key of keys) this.transactionKeys.push(key);
      return this.inMulti ? [] : keys;
    }
    return endsTransaction(role) || role === Role.Unwatch ? this.transactionKeys.splice(0) : keys;
  }

  /** Null if the op is held back or lost. */
  send(op: InputOp): Sending | null {
    const { role } = op.command;
    // A transaction that WATCH or an error stopped must not run this time.
    const wasAborted = role === Role.Exec && (op.replyKind === ReplyKind.Null || op.replyKind === ReplyKind.Error);
    const sending = new Sending(wasAborted ? DISCARD : role === Role.Multi ? MULTI : encodeOp(op), Purpose.Recorded);
    sending.awaitsReplies = this.target.keepsWaits && wasSentAfter(op, this.finishedMs);
    this.finishedMs = op.timeMs;
    if (role === Role.Multi && !this.isInTransaction) {
      this.heldMulti = sending;
      return null;
    }
    const link = this.linkFor(op);
    if (this.heldMulti !== null) this.target.send(link, this.heldMulti);
    this.inMulti = this.isInTransaction && !endsTransaction(role);
    this.heldMulti = null;
    this.target.send(link, sending);
    return sending;
  }

  /** Ends a transaction that the recorded client left with RESET, or whose end is missing. */
  abandonTransaction(): void {
    const link = this.links.get(this.address ?? '');
    if (this.inMulti && link) {
      this.target.send(link, new Sending(DISCARD, Purpose.Optional));
      // A SELECT may have been discarded with it.
      link.db = UNKNOWN_DB;
    }
    this.transactionKeys = [];
    this.inMulti = false;
    this.heldMulti = null;
  }

  close(): void {
    for (const link of this.links.values()) link.close();
  }

  private get isInTransaction(): boolean {
    return this.inMulti || this.heldMulti !== null;
  }

  private linkFor(op: InputOp): Link {
    const { target } = this;
    const address = (this.inMulti ? undefined : target.addressOf(op)) ?? this.address ?? target.firstAddress;
    let link = this.links.get(address);
    // The rest of a transaction is lost with its connection: on a new one it would run outside MULTI.
    if (link === undefined || (link.isClosed && !this.inMulti)) {
      link = target.open(address);
      this.links.set(address, link);
    }
    this.address = address;
    if (link.db !== op.db) this.setUp(link, ['SELECT', op.db], Purpose.Required);
    link.db = op.db;
    if (link.client !== op.client && !this.inMulti) {
      link.client = op.client;
      const isName = op.node !== '' && isIP(op.client) === 0;
      if (isName) this.setUp(link, ['CLIENT', 'SETNAME', unspell(op.client)], Purpose.Optional);
    }
    return link;
  }

  private setUp(link: Link, args: Argument[], purpose: Purpose): void {
    this.target.send(link, new Sending(encodeCommand(args), purpose));
  }
}
