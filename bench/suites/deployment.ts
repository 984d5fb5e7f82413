import { createAuthority, redisTlsArgs } from '../../test/support/certificates.js';
import { freePort } from '../../test/support/ports.js';
import { connectRaw } from '../../test/support/raw-client.js';
import { startCluster, startRedis, type TestRedis } from '../../test/support/redis.js';
import { sleep } from '../../test/support/wait.js';
import { type Bench, withOwner } from '../bench.js';
import { compare } from '../compare.js';
import { type Contender, heatsink } from '../contenders.js';
import { fillStrings, redisBenchmark } from '../loads.js';
import { descriptorLimit, residentBytes } from '../machine.js';

const KEYS = 100_000;
const IDLE_CLIENTS = 10_000;
const SPARE_DESCRIPTORS = 100;
const CONNECTING_AT_ONCE = 50;
const SETTLE_MS = 2000;
/** Each run connects anew, and a shorter one would measure mostly TLS handshakes. */
const FEWEST_BATCHES = 50_000;

/** One shard holds every slot, so that the same load can be sent to it as to a plain server. */
const clustered: Contender = {
  name: 'cluster',
  async start(owner) {
    const { nodes } = await startCluster(owner, { shards: 1 });
    await fillStrings(nodes[0], 'key:', KEYS);
    return { ...(await heatsink().start(owner, nodes[0])), servers: nodes };
  },
};

async function measureIdleClients(bench: Bench, redis: TestRedis): Promise<void> {
  if (!bench.wants('idle-clients')) return;
  // Each client takes two of the proxy's descriptors.
  const count = Math.min(IDLE_CLIENTS, Math.floor((descriptorLimit() - SPARE_DESCRIPTORS) / 2));
  await withOwner(async (owner) => {
    const { port, pid } = await heatsink().start(owner, redis);
    await sleep(SETTLE_MS);
    const before = residentBytes(pid);
    for (let left = count; left > 0; left -= CONNECTING_AT_ONCE) {
      const length = Math.min(left, CONNECTING_AT_ONCE);
      await Promise.all(Array.from({ length }, () => connectRaw(owner, port, 'GET first', 'GET second')));
    }
    await sleep(SETTLE_MS);
    const after = residentBytes(pid);
    bench.table(
      `idle-clients: each has read twice${count < IDLE_CLIENTS ? '; the descriptor limit allows no more' : ''}`,
      ['', 'clients', 'resident MB before', 'after'],
      [['heatsink', count, before / 2 ** 20, after / 2 ** 20]],
    );
    bench.target('idle-clients, KB each', (after - before) / count / 1024, { atMost: 30 });
  });
}

/** What cluster mode, TLS and idle clients cost. */
export async function run(bench: Bench): Promise<void> {
  const { ca, issue } = createAuthority();
  const certificate = issue('IP:127.0.0.1');
  const tlsPort = await freePort();
  const args = [
    ...redisTlsArgs(tlsPort, ca, certificate),
    '--tls-auth-clients',
    'no',
    '--maxclients',
    2 * IDLE_CLIENTS,
  ];
  const redis = await startRedis(bench, { args });
  await fillStrings(redis, 'key:', KEYS);

  const encrypted = (name: string, { clients = false, upstream = false }): Contender => ({
    name,
    async start(owner) {
      const config = { ...(clients && { tls: certificate }), ...(upstream && { upstreamTls: { ca } }) };
      const url = upstream ? `rediss://127.0.0.1:${tlsPort}` : redis.url;
      const endpoint = await heatsink(name, { config }).start(owner, { ...redis, url });
      return { ...endpoint, flags: clients ? ['--tls', '--cacert', ca] : [] };
    },
  });
  const contenders = [
    heatsink(),
    clustered,
    encrypted('tls-clients', { clients: true }),
    encrypted('tls-upstream', { upstream: true }),
    encrypted('tls-both', { clients: true, upstream: true }),
  ];
  for (const [name, pipeline] of Object.entries({ modes: 1, 'modes-pipelined': 16 })) {
    const get = redisBenchmark(['GET', 'key:__rand_int__'], { keys: KEYS, pipeline });
    await compare(bench, [redis], {
      name,
      title: `GET, pipeline ${pipeline}`,
      contenders,
      load: (endpoint, ops) => get(endpoint, Math.max(ops, FEWEST_BATCHES * pipeline)),
      targets: (of) => [
        [
          'throughput in cluster mode over plain',
          of('cluster').opsPerSecond / of('heatsink').opsPerSecond,
          { atLeast: 0.95 },
        ],
        // Redis itself is slower in cluster mode, so this is what shows the proxy's part.
        [
          "the proxy's CPU per op in cluster mode over plain",
          of('cluster').proxyCpuUs / of('heatsink').proxyCpuUs,
          { atMost: 1.05 },
        ],
      ],
    });
  }
  await measureIdleClients(bench, redis);
}
