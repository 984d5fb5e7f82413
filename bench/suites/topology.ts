import { createAuthority, redisTlsArgs } from '../../test/support/certificates.js';
import { freePort } from '../../test/support/ports.js';
import { startCluster, startRedis, type TestRedis } from '../../test/support/redis.js';
import type { Bench } from '../bench.js';
import { compare } from '../compare.js';
import { type Contender, heatsink } from '../contenders.js';
import { redisBenchmark } from '../loads.js';

const KEYS = 100_000;
/** Each run connects anew, and a shorter one would measure mostly TLS handshakes. */
const FEWEST_BATCHES = 25_000;

function inFrontOf(server: TestRedis, contender: Contender, flags: (string | number)[] = []): Contender {
  return {
    ...contender,
    start: async (owner) => ({ ...(await contender.start(owner, server)), servers: [server], flags }),
  };
}

/** What cluster mode and TLS cost. The cluster has one shard, so that the same load fits every contender. */
export async function run(bench: Bench): Promise<void> {
  const { ca, issue } = createAuthority();
  const certificate = issue('IP:127.0.0.1');
  const tlsPort = await freePort();
  const redis = await startRedis(bench, {
    args: [...redisTlsArgs(tlsPort, ca, certificate), '--tls-auth-clients', 'no'],
  });
  const [node] = (await startCluster(bench, { shards: 1 })).nodes;
  const secure = { ...redis, url: `rediss://127.0.0.1:${tlsPort}` };
  const contenders = [
    heatsink('plain'),
    inFrontOf(node, heatsink('cluster')),
    inFrontOf(secure, heatsink('tls-upstream', { config: { upstreamTls: { ca } } })),
    inFrontOf(secure, heatsink('tls-both', { config: { upstreamTls: { ca }, tls: certificate } }), [
      '--tls',
      '--cacert',
      ca,
    ]),
  ];
  const fill = redisBenchmark(['SET', 'key:__rand_int__', 'x'.repeat(100)], { keys: KEYS, pipeline: 100 });
  for (const server of [redis, node]) await fill(server, 4 * KEYS);

  for (const [name, pipeline] of [
    ['deployments', 1],
    ['deployments-pipelined', 16],
  ] as const) {
    const get = redisBenchmark(['GET', 'key:__rand_int__'], { keys: KEYS, pipeline });
    await compare(bench, [redis], {
      name,
      title: `GET, pipeline ${pipeline}, in front of a plain server, a cluster and TLS`,
      contenders,
      load: (endpoint, ops) => get(endpoint, Math.max(ops, FEWEST_BATCHES * pipeline)),
      // Redis itself is slower in cluster mode, so throughput would not show the proxy's part.
      targets: (of) => [
        [
          "the proxy's CPU per op in cluster mode over plain",
          of('cluster').proxyCpuUs / of('plain').proxyCpuUs,
          { atMost: 1.05 },
        ],
      ],
    });
  }
}
