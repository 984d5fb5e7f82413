import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from '../test/support/process.js';
import { type Contender, heatsink } from './contenders.js';
import { redisBenchmark } from './loads.js';

/** One burst for each span that the ring keeps: minutes far back, then tens of seconds, then seconds. */
const STEPS_SECONDS = [...Array(55).fill(60), ...Array(25).fill(10), ...Array(62).fill(1)];
/** Nearly as many distinct keys as a span counts exactly, which is when it is largest. */
const BURST_OPS = 20_000;
const burst = redisBenchmark(['GET', 'history:__rand_int__'], { keys: 10_000_000, clients: 10, pipeline: 100 });

/** A Heatsink that has already seen an hour of traffic. */
export function heatsinkWithFullRing(name: string): Contender {
  return {
    name,
    async start(owner, redis) {
      const file = join(scratchFolder(), 'shift');
      const env = { NODE_OPTIONS: `--import=${new URL('shifted-clock.js', import.meta.url)}`, CLOCK_SHIFT_FILE: file };
      const endpoint = await heatsink(name, { env }).start(owner, redis);
      let shiftMs = 0;
      for (const seconds of STEPS_SECONDS) {
        await burst(endpoint, BURST_OPS);
        shiftMs += seconds * 1000;
        writeFileSync(`${file}.next`, String(shiftMs));
        renameSync(`${file}.next`, file);
        endpoint.proxy.child.kill('SIGUSR2');
      }
      const { timeline } = await endpoint.proxy.report('last=1h');
      const busy = timeline.filter(({ ops }) => ops > 0);
      if (busy.at(-1).startMs - busy[0].startMs < 55 * 60_000) throw new Error('the ring did not fill');
      return endpoint;
    },
  };
}
