import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import type { Owner } from './process.js';
import { FrameSplitter } from './wire.js';

/** How much of each connection's start, and of its latest traffic, is remembered. */
const REMEMBERED_BYTES = 64 * 1024;

/** Matches what a tracking connection sends. */
export const TRACKING = /\btracking\r\n/i;

/** One direction of a link. Whatever is done to it, bytes keep their order. Null stands for the end of the stream. */
class Flow {
  delayMs = 0;
  private isHeld = false;
  private readonly queue: { chunk: string | null; dueMs: number }[] = [];
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly target: Socket) {}

  /** The bytes that are being delayed or held. */
  get waiting(): string {
    return this.queue.map(({ chunk }) => chunk ?? '').join('');
  }

  hold(): void {
    this.isHeld = true;
  }

  release(): void {
    this.isHeld = false;
    this.flush();
  }

  push(chunk: string | null): void {
    this.queue.push({ chunk, dueMs: performance.now() + this.delayMs });
    this.flush();
  }

  private flush(): void {
    clearTimeout(this.timer);
    while (!this.isHeld && this.queue.length > 0) {
      const earlyMs = this.queue[0].dueMs - performance.now();
      if (earlyMs > 0) {
        this.timer = setTimeout(() => this.flush(), earlyMs).unref();
        return;
      }
      const { chunk } = this.queue.shift();
      if (chunk === null) this.target.end();
      else this.target.write(chunk, 'latin1');
    }
  }
}

/** One relayed connection. */
export class Link {
  readonly requests: Flow;
  readonly replies: Flow;
  /** The first and the latest bytes that the client sent, as latin1 text. */
  opening = '';
  recent = '';
  /** False once the client has closed or the link was cut. */
  isOpen = true;
  private readonly splitter = new FrameSplitter();
  private rewrite: ((frame: string) => string) | undefined;

  constructor(
    private readonly client: Socket,
    private readonly server: Socket,
    beforeForwarding: (link: Link) => void,
  ) {
    this.requests = new Flow(server);
    this.replies = new Flow(client);
    client.setEncoding('latin1').on('data', (chunk: string) => {
      if (this.opening.length < REMEMBERED_BYTES) this.opening += chunk;
      this.recent += chunk;
      if (this.recent.length > 2 * REMEMBERED_BYTES) this.recent = this.recent.slice(-REMEMBERED_BYTES);
      beforeForwarding(this);
      this.requests.push(chunk);
    });
    server.setEncoding('latin1').on('data', (chunk: string) => this.replies.push(this.rewritten(chunk)));
    client.on('end', () => {
      this.isOpen = false;
      this.requests.push(null);
    });
    client.on('error', () => this.cut());
    server.on('end', () => this.replies.push(null)).on('error', () => this.replies.push(null));
  }

  /** Resets both sides. */
  cut(): void {
    this.isOpen = false;
    for (const socket of [this.client, this.server]) {
      if (socket.readyState === 'open') socket.resetAndDestroy();
      else socket.destroy();
    }
  }

  /** Passes nothing more in either direction, not even a close. */
  blackHole(): void {
    this.requests.hold();
    this.replies.hold();
  }

  /** Takes nothing more from the client, whose writes then back up. */
  stopReading(): void {
    this.client.pause();
  }

  /** From now on each whole frame from the server is replaced by what `rewrite` gives; '' drops it. */
  rewriteReplies(rewrite: (frame: string) => string): void {
    this.rewrite = rewrite;
  }

  private rewritten(chunk: string): string {
    return this.rewrite ? this.splitter.push(chunk).map(this.rewrite).join('') : chunk;
  }
}

/** A loopback relay in front of a server, which can harm chosen connections. Set `targetPort` to redirect new ones. */
export async function startRelay(owner: Owner, targetPort: number) {
  const links: Link[] = [];
  const rules = new Set<(link: Link) => void>();
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    const upstream = connect({ port: relay.targetPort, host: '127.0.0.1', allowHalfOpen: true, noDelay: true });
    links.push(
      new Link(client, upstream, (link) => {
        for (const rule of rules) rule(link);
      }),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  owner.teardown(() => {
    server.close();
    for (const link of links) link.cut();
  });
  const { port } = server.address() as AddressInfo;
  const relay = {
    port,
    address: `127.0.0.1:${port}`,
    targetPort,
    links,
    /** The open links whose client began by sending something that matches. */
    matching: (pattern: RegExp) => links.filter((link) => link.isOpen && pattern.test(link.opening)),
    /** Acts once on each link that matches, now or later, before the matching bytes pass. Returns how to stop. */
    whenever(pattern: RegExp, act: (link: Link) => void): () => void {
      const done = new WeakSet<Link>();
      const rule = (link: Link) => {
        if (done.has(link) || !link.isOpen || !pattern.test(link.opening)) return;
        done.add(link);
        act(link);
      };
      links.forEach(rule);
      rules.add(rule);
      return () => void rules.delete(rule);
    },
  };
  return relay;
}

export type Relay = Awaited<ReturnType<typeof startRelay>>;
