import type { Op } from '../traffic/op.js';

/** Above this, copying and waiting cost more than a lane saves in system calls. */
const LARGE_REPLY_BYTES = 16 * 1024;
const CELLS = 1 << 16;
const REMEMBERED_SECONDS = 60;

/** Remembers which reads had large replies lately, so that they stay home and delay no one else. */
export class LargeKeys {
  /** Seconds left, by hash. A collision only keeps a small read home. */
  private readonly cells = new Uint8Array(CELLS);
  private isEmpty = true;

  note(read: Op): void {
    if (read.replyBytes <= LARGE_REPLY_BYTES || read.keyCount === 0) return;
    this.cells[cellOf(read)] = REMEMBERED_SECONDS;
    this.isEmpty = false;
  }

  has(read: Op): boolean {
    return !this.isEmpty && this.cells[cellOf(read)] > 0;
  }

  everySecond(): void {
    if (this.isEmpty) return;
    this.isEmpty = true;
    for (let cell = 0; cell < CELLS; cell++) if (this.cells[cell] > 0 && --this.cells[cell] > 0) this.isEmpty = false;
  }
}

function cellOf(read: Op): number {
  return (read.keyHash(0) ^ read.command.id) & (CELLS - 1);
}
