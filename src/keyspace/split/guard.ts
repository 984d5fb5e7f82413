import { spell } from '../../keys/spelling.js';
import type { Upstream } from '../../upstream/upstream.js';
import { Connection } from '../connection.js';

const CHECK_INTERVAL_MS = 200;

/**
 * Notices any change to a key, by WATCH. Asking ends a WATCH, so two connections take turns and one is always
 * watching.
 */
export class Guard {
  private checkedAtMs = performance.now();
  private readonly connections: Connection[] = [];

  constructor(private readonly key: Buffer) {}

  async start(upstream: Upstream, home: Connection): Promise<void> {
    while (this.connections.length < 2) this.connections.push(await Connection.open(upstream, home.address, home.db));
    // The upstream may be a Heatsink proxy, which never answers a watching client from its cache or a replica.
    await home.call(['WATCH', this.key]);
    await this.connections[0].call(['WATCH', this.key]);
  }

  /** Throws if the key has been written, deleted or moved since `start`. */
  async check(): Promise<void> {
    const [watching, spare] = this.connections;
    await spare.call(['WATCH', this.key]);
    const [opened, outcome] = await watching.sendAll([['MULTI'], ['EXEC']]);
    watching.unwrap(opened, 'MULTI');
    if (watching.unwrap(outcome, 'EXEC') === null) throw this.changed();
    this.connections.reverse();
    this.checkedAtMs = performance.now();
  }

  /** So that a long copy which is already stale does not run to its end. */
  async checkNowAndThen(): Promise<void> {
    if (performance.now() - this.checkedAtMs >= CHECK_INTERVAL_MS) await this.check();
  }

  changed(): Error {
    return new Error(`${spell(this.key)} changed while it was being copied; pause its writers and run this again`);
  }

  close(): void {
    for (const connection of this.connections) connection.close();
  }
}
