import type { Home } from './home.js';
import type { Router } from './router.js';

/** Carries the middle of long values. Shared by all clients, and replaced whenever one has to hold on to it. */
let spare: Buffer = Buffer.alloc(0);

function copyInto(chunk: Buffer, inbox: Buffer): Buffer {
  chunk.set(new Uint8Array(inbox.buffer, 0, chunk.length));
  return chunk;
}

/** Copies one client's bytes out of the reused read buffer, into the cheapest memory that will last long enough. */
export class ChunkKeeper {
  constructor(
    private readonly router: Router,
    private readonly home: Home,
    private readonly onChunk: (chunk: Buffer) => void,
  ) {}

  private get hasUnsentBytes(): boolean {
    return this.router.backlog.bytes + this.home.socket.writableLength > 0;
  }

  take(inbox: Buffer, length: number): void {
    const { router, home, hasUnsentBytes } = this;
    if (length > inbox.length / 4 && length < router.intake.unseenBytesDue && !hasUnsentBytes) {
      this.passThrough(inbox, length);
      return;
    }
    // A piece of Node's buffer pool keeps a whole slab alive, so a client holds one at most.
    const holdsNone = !hasUnsentBytes && home.pairing.isIdle && !router.session.inMulti;
    this.onChunk(copyInto(holdsNone ? Buffer.allocUnsafe(length) : Buffer.allocUnsafeSlow(length), inbox));
  }

  /** No request refers to these bytes, so once they are sent their memory is free again. */
  private passThrough(inbox: Buffer, length: number): void {
    if (spare.length === 0) spare = Buffer.allocUnsafeSlow(inbox.length);
    this.onChunk(copyInto(spare.subarray(0, length), inbox));
    if (this.hasUnsentBytes) spare = Buffer.alloc(0);
  }
}
