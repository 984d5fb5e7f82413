import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { splitHostPort } from '../upstream/address.js';

const PROGRAMS = ['redis-server', 'valkey-server'];
const READY = /ready to accept connections/i;

export interface RedisServer {
  /** Settles when the server has ended, for whatever reason. */
  ended: Promise<unknown>;
  stop(): Promise<void>;
}

async function spawnFirstFound(args: string[]): Promise<ChildProcess> {
  for (const program of PROGRAMS) {
    const child = spawn(program, args, { stdio: ['ignore', 'pipe', 'pipe'] });
    try {
      await once(child, 'spawn');
      return child;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
    }
  }
  throw new Error(
    'the demo needs redis-server or valkey-server on PATH, and found neither. ' +
      'Install one, for example with "apt install redis-server" or "brew install redis".',
  );
}

/** A server on loopback that saves nothing and whose memory is capped. `folder` keeps it from loading a stray dump. */
export async function startRedisServer(address: string, folder: string): Promise<RedisServer> {
  const { host, port } = splitHostPort(address);
  const settings = {
    port,
    bind: host,
    dir: folder,
    save: '',
    maxmemory: '64mb',
    'maxmemory-policy': 'allkeys-lru',
  };
  const child = await spawnFirstFound(
    Object.entries(settings).flatMap(([name, value]) => [`--${name}`, String(value)]),
  );
  const kill = (): boolean => child.kill('SIGKILL');
  process.on('exit', kill);
  const ended = once(child, 'close').finally(() => process.off('exit', kill));

  await new Promise<void>((resolve, reject) => {
    let log = '';
    const gather = (text: string): void => {
      if (READY.test(log)) return;
      log += text;
      if (READY.test(log)) resolve();
    };
    for (const stream of [child.stdout, child.stderr]) stream?.setEncoding('utf8').on('data', gather);
    ended.then(() => reject(new Error(`${child.spawnfile} did not start: ${log.trim().split('\n').at(-1)}`)), reject);
  });

  const stop = async (): Promise<void> => {
    kill();
    await ended;
  };
  return { ended, stop };
}
