import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import type { Owner } from './process.js';
import { FrameSplitter, request, type Words } from './wire.js';

const PATIENCE_MS = 30_000;

/** A socket that shows exactly what a server sends. Bytes are latin1 text, and a reply is its whole frame. */
export class RawClient {
  /** The other side has ended or reset the connection. */
  isClosed = false;
  private readonly splitter = new FrameSplitter();
  private readonly received: string[] = [];
  private wake = () => {};

  constructor(readonly socket: Socket) {
    socket.setEncoding('latin1').on('data', (chunk: string) => {
      for (const frame of this.splitter.push(chunk)) this.received.push(frame);
      this.wake();
    });
    for (const event of ['end', 'error', 'close']) {
      socket.on(event, () => {
        this.isClosed = true;
        this.wake();
      });
    }
  }

  /** What has arrived and has not been taken yet. */
  get unread(): string {
    return this.received.join('') + this.splitter.rest;
  }

  write(bytes: string): void {
    this.socket.write(bytes, 'latin1');
  }

  /** Sends commands in one write, without waiting for replies. */
  send(...commands: (Words | string)[]): void {
    this.write(request(...commands));
  }

  /** Takes the next frames. Rejects if the connection closes first. */
  async frames(count: number): Promise<string[]> {
    await this.until(`${count} frames`, () => this.received.length >= count || this.isClosed);
    if (this.received.length < count) throw new Error(`closed before ${count} frames: ${this.excerpt()}`);
    return this.received.splice(0, count);
  }

  async frame(): Promise<string> {
    return (await this.frames(1))[0];
  }

  call(command: Words | string): Promise<string> {
    this.send(command);
    return this.frame();
  }

  pipeline(...commands: (Words | string)[]): Promise<string[]> {
    this.send(...commands);
    return this.frames(commands.length);
  }

  /** Waits for the other side to close, and gives what was not taken. */
  async untilClosed(): Promise<string> {
    await this.until('the connection to close', () => this.isClosed);
    return this.unread;
  }

  private excerpt(): string {
    return JSON.stringify(this.unread.slice(-300));
  }

  private until(what: string, isDone: () => boolean): Promise<void> {
    return new Promise((resolve, reject) => {
      const giveUp = () => reject(new Error(`timed out waiting for ${what}: ${this.excerpt()}`));
      const timer = setTimeout(giveUp, PATIENCE_MS);
      this.wake = () => {
        if (!isDone()) return;
        clearTimeout(timer);
        resolve();
      };
      this.wake();
    });
  }
}

/** A connected client, after the `setUp` commands, which must succeed. It is closed with its owner. */
export async function connectRaw(owner: Owner, port: number, ...setUp: (Words | string)[]): Promise<RawClient> {
  const client = new RawClient(connect({ port, host: '127.0.0.1', noDelay: true, allowHalfOpen: true }));
  owner.teardown(() => client.socket.destroy());
  await once(client.socket, 'connect');
  for (const command of setUp) {
    const reply = await client.call(command);
    if (reply.startsWith('-')) throw new Error(`${command} failed: ${reply}`);
  }
  return client;
}
