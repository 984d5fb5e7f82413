import { get } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { CLI, startProxy, type TestProxy } from '../../test/support/heatsink.js';
import { launch } from '../../test/support/process.js';
import { connectClient, startRedis } from '../../test/support/redis.js';
import { type Bench, median } from '../bench.js';
import { requireProgram } from '../machine.js';

const KEYS = 100_000;
const BATCH = 1000;
const HTTP_ROUNDS_EACH = 10;

type Timed = [name: string, run: () => Promise<unknown>];

/** The median time of each, in milliseconds, over interleaved rounds that follow one to warm up. */
async function timeAll(tasks: Timed[], rounds: number): Promise<number[]> {
  const times = tasks.map((): number[] => []);
  for (let round = 0; round <= rounds; round++) {
    for (const [index, [, run]] of tasks.entries()) {
      const startMs = performance.now();
      await run();
      if (round > 0) times[index].push(performance.now() - startMs);
    }
  }
  return times.map(median);
}

async function compareTimes(bench: Bench, title: string, tasks: Timed[], rounds: number): Promise<void> {
  const times = await timeAll(tasks, rounds);
  const rows = tasks.map(([name], index) => [name, times[index], times[index] / times[0]]);
  bench.table(title, ['', 'ms', `× ${tasks[0][0]}`], rows);
}

function program(name: string, path: string, args: (string | number)[]): Timed {
  const run = async () => {
    const { status, stderr } = await launch(path, args).exited;
    if (status !== 0) throw new Error(`${name} failed: ${stderr}`);
  };
  return [name, run];
}

function commands(proxy: TestProxy, upstream: string): Timed[] {
  const heatsink = (line: string, ...more: string[]) =>
    program(`heatsink ${line}`, process.execPath, [CLI, ...line.split(' '), ...more]);
  const onProxy = ['top', 'top --json', 'key celebrity', 'key celebrity --json', 'cache add celebrity', 'cache list'];
  return [
    program('node', process.execPath, ['-e', '']),
    program('redis-cli ping', 'redis-cli', ['-p', proxy.port, 'ping']),
    ...['--version', 'slot celebrity', 'slot celebrity --json'].map((line) => heatsink(line)),
    heatsink('slot celebrity --upstream', upstream),
    ...onProxy.map((line) => heatsink(line, '--admin', proxy.admin)),
    ...['proxy', 'demo', 'scan', 'expire', 'split', 'record', 'analyze', 'replay', 'export'].map((name) =>
      heatsink(`${name} --help`),
    ),
  ];
}

function endpoints(proxy: TestProxy): Timed[] {
  const fetchWhole = (path: string) =>
    new Promise((resolve, reject) => {
      get(`http://${proxy.admin}${path}`, (response) => {
        if (response.statusCode === 200) resolve(buffer(response));
        else reject(new Error(`${path} gave HTTP ${response.statusCode}`));
      }).on('error', reject);
    });
  return [
    ...['/healthz', '/readyz', '/', '/metrics', '/api/rules', '/api/key?name=celebrity'],
    ...['/api/report', '/api/report?charts=1', '/api/report?last=1h&limit=1000'],
  ].map((path) => [path, () => fetchWhole(path)]);
}

/** How long a user waits for each command and each HTTP endpoint, on a proxy that has seen many keys. */
export async function run(bench: Bench): Promise<void> {
  const [wantsCommands, wantsHttp] = [bench.wants('commands'), bench.wants('http')];
  if (!wantsCommands && !wantsHttp) return;
  requireProgram('redis-cli', 'redis-tools');
  const redis = await startRedis(bench);
  const proxy = await startProxy(bench, redis.url);
  const client = connectClient(bench, proxy.port);
  for (let first = 0; first < KEYS; first += BATCH) {
    const reads = Array.from({ length: BATCH }, (_, offset) => [
      ['get', `user:${first + offset}`],
      ['get', 'celebrity'],
    ]);
    await client.pipeline(reads.flat()).exec();
  }
  const { rounds } = bench.options;
  if (wantsCommands) await compareTimes(bench, 'Commands, from start to exit', commands(proxy, redis.url), rounds);
  if (wantsHttp)
    await compareTimes(bench, 'HTTP endpoints, after 100,000 keys', endpoints(proxy), rounds * HTTP_ROUNDS_EACH);
}
