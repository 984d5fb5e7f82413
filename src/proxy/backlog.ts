import type { Socket } from 'node:net';

/** A client's bytes as received, until they have gone home or have been answered some other way. */
export class Backlog {
  bytes = 0;
  private readonly chunks: Buffer[] = [];
  /** How much of the first chunk is gone. */
  private offset = 0;

  push(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.bytes += chunk.length;
  }

  /** Removes the oldest bytes, writing them to `socket` if there is one. */
  take(count: number, socket: Socket | null): void {
    this.bytes -= count;
    for (let left = count; left > 0; ) {
      const chunk = this.chunks[0];
      const end = Math.min(chunk.length, this.offset + left);
      socket?.write(end - this.offset === chunk.length ? chunk : chunk.subarray(this.offset, end));
      left -= end - this.offset;
      this.offset = end;
      if (end === chunk.length) {
        this.chunks.shift();
        this.offset = 0;
      }
    }
  }
}
