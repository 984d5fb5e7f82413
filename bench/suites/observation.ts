import { startRedis } from '../../test/support/redis.js';
import { sleep } from '../../test/support/wait.js';
import type { Bench } from '../bench.js';
import { compare } from '../compare.js';
import { type Contender, heatsink } from '../contenders.js';
import { heatsinkWithFullRing } from '../full-ring.js';
import { fillStrings, redisBenchmark } from '../loads.js';

const KEYS = 100_000;
const GET = ['GET', 'key:__rand_int__'];
const dashboardPath = (last: string) => `/api/report?last=${last}&limit=50&charts=1`;

/** A Heatsink with a full ring that is asked for each path in turn, again and again, while it is measured. */
function watched(paths: string[], pauseMs: number): Contender {
  return {
    name: 'watched',
    async start(owner, redis) {
      const endpoint = await heatsinkWithFullRing('watched').start(owner, redis);
      const look = async () => {
        for (const path of paths) {
          const response = await fetch(`http://${endpoint.proxy.admin}${path}`);
          if (!response.ok) throw new Error(`${path} answered ${response.status}`);
          await response.arrayBuffer();
        }
      };
      await look();
      return {
        ...endpoint,
        async during(measure) {
          const measuring = measure();
          const isOver = measuring.then(() => true);
          do await look();
          while (!(await Promise.race([isOver, sleep(pauseMs, false)])));
          return measuring;
        },
      };
    },
  };
}

/** What looking costs the traffic. */
export async function run(bench: Bench): Promise<void> {
  const redis = await startRedis(bench);
  await fillStrings(redis, 'key:', KEYS);
  await compare(bench, [redis], {
    name: 'watched',
    title: "GET, pipeline 16; a full ring, with the dashboard's report and a scrape every 2 s",
    contenders: [heatsink(), watched([dashboardPath('60s'), '/metrics'], 2000)],
    load: redisBenchmark(GET, { keys: KEYS, pipeline: 16 }),
    targets: (of) => [
      [
        "throughput over an unwatched proxy's",
        of('watched').opsPerSecond / of('heatsink').opsPerSecond,
        { atLeast: 0.97 },
      ],
    ],
  });
  await compare(bench, [redis], {
    name: 'hour-report',
    title: 'GET, one client, while reports of the whole hour are made',
    contenders: [heatsink(), watched([dashboardPath('1h')], 200)],
    load: redisBenchmark(GET, { keys: KEYS, clients: 1 }),
    targets: (of) => [['longest round trip, ms', of('watched').maxUs / 1000, { atMost: 5 }]],
  });
}
