import { createHistogram } from 'node:perf_hooks';
import { launchCli } from '../../test/support/heatsink.js';
import { launch } from '../../test/support/process.js';
import { connectClient, startCluster, startRedis, type TestRedis } from '../../test/support/redis.js';
import { sleep } from '../../test/support/wait.js';
import { type Bench, median } from '../bench.js';
import { fillHash } from '../loads.js';
import { peakResidentBytes, requireProgram } from '../machine.js';

const KEYS = 1_000_000;
const MB = 1024 * 1024;
const EXPIRE = ['expire', '*', '--ttl', '1d', '--apply'];

/** Sessions, counters and, as one key in five, small hashes. A cluster's nodes each keep those that are theirs. */
const FILL = `local value = string.rep('x', 100)
for n = ARGV[1], ARGV[2] - 1 do
  if n % 5 == 0 then redis.pcall('HSET', 'user:' .. n .. ':profile', 'name', 'someone', 'visits', '7')
  elseif n % 5 == 1 then redis.pcall('SET', 'views:' .. n, '7')
  else redis.pcall('SET', 'session:' .. redis.sha1hex(n), value) end
end`;
const FILL_STEP = 100_000;

async function fill(nodes: TestRedis[], keys: number): Promise<void> {
  await Promise.all(
    nodes.map(async ({ direct }) => {
      await direct.flushall();
      for (let first = 0; first < keys; first += FILL_STEP) await direct.eval(FILL, 0, first, first + FILL_STEP);
    }),
  );
}

/** Items a second from start to exit, and the peak memory of the process. */
async function measure(items: number, running: ReturnType<typeof launch>) {
  const startMs = performance.now();
  let peakBytes = 0;
  const sampler = setInterval(() => {
    try {
      peakBytes = Math.max(peakBytes, peakResidentBytes(running.child.pid));
    } catch {
      // It has just exited.
    }
  }, 50);
  const { status, stdout, stderr } = await running.exited;
  clearInterval(sampler);
  if (status !== 0) throw new Error(`${running.child.spawnargs.join(' ')} failed: ${stderr}`);
  return { perSecond: (items * 1000) / (performance.now() - startMs), peakMb: peakBytes / MB, stdout };
}

/** Runs a command at full speed `rounds` times, and checks that it really did the work. */
async function heatsink(nodes: TestRedis[], items: number, args: string[], field: string, rounds = 1, prepare?) {
  const runs = [];
  for (let round = 0; round < rounds; round++) {
    await prepare?.();
    const result = await measure(items, launchCli([...args, '--upstream', nodes[0].url, '--rate', 0, '--json']));
    const count = JSON.parse(result.stdout)[field];
    if (count !== items) throw new Error(`heatsink ${args[0]} gave ${field} ${count}, not ${items}`);
    runs.push(result);
  }
  return { perSecond: median(runs.map((each) => each.perSecond)), peakMb: median(runs.map((each) => each.peakMb)) };
}

async function scanSpeed(bench: Bench, redis: TestRedis): Promise<void> {
  await fill([redis], KEYS);
  const ours = await heatsink([redis], KEYS, ['scan'], 'scanned', bench.options.rounds);
  const theirs = await measure(KEYS, launch('redis-cli', ['-p', redis.port, '--memkeys']));
  bench.table(
    'Scanning a million keys',
    ['', 'KEYS/S', 'PEAK MB'],
    [
      ['heatsink scan', ours.perSecond, ours.peakMb],
      ['redis-cli --memkeys', theirs.perSecond, theirs.peakMb],
    ],
  );
  bench.target('scan / redis-cli --memkeys', ours.perSecond / theirs.perSecond, { atLeast: 4 });
}

async function expireSpeed(bench: Bench, redis: TestRedis): Promise<void> {
  const ours = await heatsink([redis], KEYS, EXPIRE, 'changed', bench.options.rounds, () => fill([redis], KEYS));
  await fill([redis], KEYS);
  // redis-cli has --count from 7.2. Without it the pipe scans 10 keys at a time, and is no fair yardstick.
  const hasCount = (await launch('sh', ['-c', 'redis-cli --help 2>&1']).exited).stdout.includes('--count <');
  const scan = `redis-cli -p ${redis.port} --scan${hasCount ? ' --count 1000' : ''}`;
  const pipe = `${scan} | sed 's/.*/EXPIRE & 86400/' | redis-cli -p ${redis.port} --pipe`;
  const theirs = await measure(KEYS, launch('sh', ['-c', pipe]));
  bench.table(
    'Giving a million keys a TTL',
    ['', 'KEYS/S', 'PEAK MB'],
    [
      ['heatsink expire', ours.perSecond, ours.peakMb],
      [`redis-cli --scan${hasCount ? ' --count 1000' : ''} into --pipe`, theirs.perSecond, theirs.peakMb],
    ],
  );
  const yardstick = hasCount ? Math.min(250_000, theirs.perSecond / 2) : 250_000;
  bench.target('expire, keys/s (250,000, or half the pipe)', ours.perSecond, { atLeast: Math.round(yardstick) });
}

async function flatMemory(bench: Bench, redis: TestRedis): Promise<void> {
  const peaks = { scan: [], expire: [] };
  for (const keys of [KEYS / 2, KEYS * 2]) {
    await fill([redis], keys);
    peaks.scan.push((await heatsink([redis], keys, ['scan'], 'scanned')).peakMb);
    peaks.expire.push((await heatsink([redis], keys, EXPIRE, 'changed')).peakMb);
  }
  const rows = Object.entries(peaks);
  bench.table(
    'Peak memory, MB',
    ['', '500,000 KEYS', '2,000,000 KEYS'],
    rows.map(([name, sizes]) => [name, ...sizes]),
  );
  for (const [name, [few, many]] of rows)
    bench.target(`${name}, memory at 4 times the keys`, many / few, { atMost: 1.3 });
}

/** One client that sends a GET about every millisecond. */
async function bystanderLatency(bench: Bench, redis: TestRedis): Promise<void> {
  await fill([redis], KEYS);
  const client = connectClient(bench, redis.port);
  const rows: [string, number, number, number][] = [];
  for (const args of [undefined, ['scan'], EXPIRE]) {
    const scans = await redis.calls('scan');
    const running = args && launchCli([...args, '--upstream', redis.url]);
    while (running?.isRunning() && (await redis.calls('scan')) < scans + 20) await sleep(20);
    const histogram = createHistogram();
    for (const endMs = performance.now() + bench.seconds(4) * 1000; performance.now() < endMs; await sleep(1)) {
      const start = process.hrtime.bigint();
      await client.get('views:1');
      histogram.record(process.hrtime.bigint() - start);
    }
    if (running && !running.isRunning()) throw new Error(`heatsink ${args[0]} ended early: ${running.output.stderr}`);
    await running?.stop();
    const p99Us = histogram.percentile(99) / 1000;
    rows.push([args?.[0] ?? 'nothing', histogram.percentile(50) / 1000, p99Us, p99Us - (rows[0]?.[2] ?? Number.NaN)]);
  }
  bench.table("Another client's GETs, at the default rate", ['BESIDE', 'P50 µS', 'P99 µS', 'ADDED TO P99'], rows);
}

async function clusterSpeed(bench: Bench): Promise<void> {
  const keys = KEYS / 2;
  const fields = KEYS / 2;
  const { primaries } = await startCluster(bench);
  await fill(primaries, keys);
  const scan = await heatsink(primaries, keys, ['scan'], 'scanned');
  const expire = await heatsink(primaries, keys, EXPIRE, 'changed');
  // "b" is in the first shard.
  await fillHash(primaries[0], 'b', fields);
  const split = await heatsink(primaries, fields, ['split', 'b', '--apply'], 'length');
  bench.table(
    'Three shards; 500,000 keys, or fields of one hash',
    ['', 'A SECOND', 'PEAK MB'],
    Object.entries({ scan, expire, split }).map(([name, { perSecond, peakMb }]) => [name, perSecond, peakMb]),
  );
}

export async function run(bench: Bench): Promise<void> {
  requireProgram('redis-cli', 'redis-tools');
  const redis = await startRedis(bench);
  const workloads = {
    scan: scanSpeed,
    expire: expireSpeed,
    memory: flatMemory,
    bystander: bystanderLatency,
    cluster: clusterSpeed,
  };
  for (const [name, workload] of Object.entries(workloads)) if (bench.wants(name)) await workload(bench, redis);
}
