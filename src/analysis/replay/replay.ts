import { setTimeout as sleep, setImmediate as turn } from 'node:timers/promises';
import { Role } from '../../commands/command.js';
import type { InputOp } from '../../recording/input.js';
import type { TrafficReader } from '../../recording/traffic-reader.js';
import { discover } from '../../topology/discover.js';
import { ReplyKind } from '../../traffic/op.js';
import type { Upstream } from '../../upstream/upstream.js';
import { ByConnection, wasSentAfter } from '../connections.js';
import { ReplayClient } from './client.js';
import { endsTransaction, Stretches } from './continuity.js';
import { Dispatcher } from './dispatcher.js';
import { FigureCounter, type Figures } from './figures.js';
import type { Sending } from './link.js';
import { Effect, ReplayPolicy, SKIP_REASONS, type SkipReason } from './policy.js';

/** Past this, connections at rest are closed, and opened again if they are needed. */
const MAX_CLIENTS = 2000;
const OPS_PER_TURN = 512;
const WRITE_CELLS = 1 << 16;
/** A wait is made in steps, so that a request to stop is seen. */
const LONGEST_SLEEP_MS = 200;

export interface ReplaySettings {
  /** A multiple of the original pace. Infinity is flat out. */
  speed: number;
  writes: boolean;
  timeoutMs: number;
  signal: AbortSignal;
}

export interface ReplayResult {
  target: string;
  /** Both sides cover only the commands that were sent. */
  replayed: Figures;
  recorded: Figures;
  errorCodes: Record<string, number>;
  skipped: number;
  skippedBecause: Record<SkipReason, number>;
  unanswered: number;
  /** Why it stopped early, if it did. */
  failure?: string;
}

interface Write {
  sending: Sending;
  client: ReplayClient;
  finishedMs: number;
}

class Replay {
  readonly recorded = new FigureCounter();
  readonly skipped = Object.fromEntries(Object.keys(SKIP_REASONS).map((reason) => [reason, 0])) as Record<
    SkipReason,
    number
  >;
  private readonly policy: ReplayPolicy;
  private readonly clients = new ByConnection<ReplayClient>();
  private readonly stretches = new Stretches();
  /** The latest write to each key, by its hash. A collision only costs a needless wait. */
  private readonly writes = new Array<Write | undefined>(WRITE_CELLS).fill(undefined);
  private origin: { inputMs: number; clockMs: number } | null = null;
  private nowMs = 0.5;

  constructor(
    private readonly dispatcher: Dispatcher,
    private readonly settings: ReplaySettings,
  ) {
    this.policy = new ReplayPolicy(settings.writes);
  }

  private get isStopped(): boolean {
    return this.settings.signal.aborted || this.dispatcher.failure !== undefined;
  }

  async run(traffic: TrafficReader): Promise<void> {
    const { dispatcher } = this;
    while (!this.isStopped && (await traffic.fill())) {
      for (let op = traffic.next(); op && !this.isStopped; op = traffic.next()) {
        const stretch = this.stretches.of(op);
        if (this.skips(op)) continue;
        const isBarrier = this.policy.effectOf(op.command) === Effect.WritesEverywhere;
        if (this.mustWaitFor(op) || isBarrier) await this.waitFor(op, isBarrier);
        if (!this.isStopped) this.send(op, stretch);
        if (isBarrier) await dispatcher.until(() => false);
      }
      dispatcher.flush();
    }
    await dispatcher.until(() => this.settings.signal.aborted);
  }

  private skips(op: InputOp): boolean {
    const reason = this.policy.reasonToSkip(op);
    if (reason !== null) this.skipped[reason]++;
    if (op.command.role === Role.Reset) this.clients.get(op)?.abandonTransaction();
    return reason !== null;
  }

  private dueMs({ timeMs }: InputOp): number {
    this.origin ??= { inputMs: timeMs, clockMs: performance.now() };
    return this.origin.clockMs + (timeMs - this.origin.inputMs) / this.settings.speed;
  }

  private mustWaitFor(op: InputOp): boolean {
    const isTurnOver = this.recorded.ops % OPS_PER_TURN === 0;
    return isTurnOver || this.dueMs(op) > this.nowMs || this.dispatcher.isFull || this.clients.size >= MAX_CLIENTS;
  }

  private async waitFor(op: InputOp, isBarrier: boolean): Promise<void> {
    const { dispatcher } = this;
    const isCrowded = this.clients.size >= MAX_CLIENTS;
    await dispatcher.until(() => this.isStopped || !(isBarrier || isCrowded || dispatcher.isFull));
    if (isCrowded) this.closeRestingClients();
    const dueMs = this.dueMs(op);
    do {
      const waitMs = dueMs - performance.now();
      await (waitMs > 0 ? sleep(Math.min(waitMs, LONGEST_SLEEP_MS)) : turn());
      this.nowMs = performance.now();
    } while (this.nowMs < dueMs && !this.isStopped);
  }

  /** The oldest that are at rest, and then, if need be, those that were left within a transaction. */
  private closeRestingClients(): void {
    for (const isWanted of [(client: ReplayClient): boolean => client.isAtRest, (): boolean => true]) {
      if (this.clients.size < MAX_CLIENTS) return;
      this.clients.prune((client) => {
        const closes = this.clients.size > MAX_CLIENTS / 2 && isWanted(client);
        if (closes) client.close();
        return closes;
      });
    }
  }

  private send(op: InputOp, stretch: number): void {
    const client = this.clients.get(op) ?? this.clients.add(op, new ReplayClient(this.dispatcher));
    const isHarmless = this.policy.effectOf(op.command) === Effect.Reads && !endsTransaction(op.command.role);
    if (!client.follows(op, stretch) && !isHarmless) {
      this.skipped.partTransactions++;
      return;
    }
    const sending = client.send(op);
    this.recorded.add(op.timeMs, op.latencyUs, op.replyKind === ReplyKind.Error);
    if (sending === null || !this.settings.writes) return;
    // Writes to one key keep their order across connections, unless they raced when they were recorded.
    for (const hash of client.orderedKeys(op)) {
      const cell = hash & (WRITE_CELLS - 1);
      const last = this.writes[cell];
      if (last && !last.sending.isDone && last.client !== client && wasSentAfter(op, last.finishedMs)) {
        sending.after ??= [];
        sending.after.push(last.sending);
      }
      this.writes[cell] = { sending, client, finishedMs: op.timeMs };
    }
  }
}

/** Sends the ops to a server, a cluster or a proxy. */
export async function replay(
  traffic: TrafficReader,
  upstream: Upstream,
  settings: ReplaySettings,
): Promise<ReplayResult> {
  const dispatcher = new Dispatcher(
    upstream,
    await discover(upstream),
    Number.isFinite(settings.speed),
    settings.timeoutMs,
  );
  const run = new Replay(dispatcher, settings);
  const stop = (): void => dispatcher.close();
  settings.signal.addEventListener('abort', stop);
  await run.run(traffic).finally(stop);
  return {
    target: upstream.endpoint.address,
    replayed: dispatcher.replayed.figures(),
    recorded: run.recorded.figures(),
    errorCodes: dispatcher.errorCodes,
    skipped: Object.values(run.skipped).reduce((sum, count) => sum + count),
    skippedBecause: run.skipped,
    unanswered: dispatcher.unanswered,
    failure: settings.signal.aborted ? 'it was interrupted' : dispatcher.failure,
  };
}
