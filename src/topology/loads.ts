import type { Info } from './info.js';
import type { Links } from './links.js';
import { askInfo } from './questions.js';

export interface ServerLoad {
  /** 1 is a whole core. */
  cpu?: number;
  memoryBytes?: number;
}

interface Sample extends ServerLoad {
  atMs: number;
  cpuSeconds: number;
}

const SAMPLE_EVERY_MS = 1900;
/** Over a shorter span the server's CPU counters are mostly noise. */
const SHORTEST_SPAN_MS = 900;
const STALE_MS = 10_000;

/** Each server's CPU and memory, from INFO. */
export class Loads {
  private readonly samples = new Map<string, Sample>();
  private readonly askedMs = new Map<string, number>();

  record(address: string, info: Info, atMs: number = performance.now()): void {
    const last = this.samples.get(address);
    this.askedMs.set(address, atMs);
    if (last && atMs - last.atMs < SHORTEST_SPAN_MS) return;
    const cpuSeconds = Number(info.get('used_cpu_sys')) + Number(info.get('used_cpu_user'));
    const cpu = last ? ((cpuSeconds - last.cpuSeconds) * 1000) / (atMs - last.atMs) : Number.NaN;
    const memoryBytes = Number(info.get('used_memory'));
    // A restart makes the first negative; a provider that hides the fields makes both NaN.
    this.samples.set(address, { atMs, cpuSeconds, ...(cpu >= 0 && { cpu }), ...(memoryBytes >= 0 && { memoryBytes }) });
  }

  /** Asks those servers that are due, without waiting for them, and forgets all others. */
  sample(links: Links, addresses: Set<string>): void {
    const nowMs = performance.now();
    for (const known of [this.samples, this.askedMs]) {
      for (const address of known.keys()) if (!addresses.has(address)) known.delete(address);
    }
    for (const address of addresses) {
      if (nowMs - (this.askedMs.get(address) ?? Number.NEGATIVE_INFINITY) < SAMPLE_EVERY_MS) continue;
      this.askedMs.set(address, nowMs);
      // A server that does not answer simply has no figures.
      links.ask(address, askInfo).then(
        (info) => info && this.record(address, info),
        () => {},
      );
    }
  }

  current(): Map<string, ServerLoad> {
    const fresh = [...this.samples].filter(([, { atMs }]) => performance.now() - atMs < STALE_MS);
    return new Map(fresh.map(([address, { cpu, memoryBytes }]) => [address, { cpu, memoryBytes }]));
  }
}
