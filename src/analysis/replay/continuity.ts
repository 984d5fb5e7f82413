import { Role } from '../../commands/command.js';
import type { InputOp } from '../../recording/input.js';
import { ReplyKind } from '../../traffic/op.js';

// An input may lack a transaction's MULTI or its end: it starts midway, has a gap, or keeps only some keys.

const QUEUED_BYTES = '+QUEUED\r\n'.length;

/** Cuts each stream into stretches from which no op is missing. */
export class Stretches {
  private readonly streams = new Map<number, { start: number; next: number }>();

  /** Names the op's stretch by its first ordinal. It must be shown every op, in order. */
  of({ stream, ordinal, isFiltered }: InputOp): number {
    const stretch = this.streams.get(stream) ?? { start: ordinal, next: ordinal };
    this.streams.set(stream, stretch);
    if (isFiltered || ordinal !== stretch.next) stretch.start = ordinal;
    stretch.next = ordinal + 1;
    return stretch.start;
  }
}

/** Whether the reply proves that the op ran. One in a transaction is left with `+QUEUED` alone unless it did. */
export function hasRun({ replyKind, replyBytes, isFiltered }: InputOp): boolean {
  // MONITOR shows a command only when it runs, and a RESP stream lacks nothing.
  if (replyKind === ReplyKind.Unknown) return !isFiltered;
  return replyKind !== ReplyKind.Error && (replyKind !== ReplyKind.Status || replyBytes !== QUEUED_BYTES);
}

export function endsTransaction(role: Role): boolean {
  return role === Role.Exec || role === Role.Discard;
}
