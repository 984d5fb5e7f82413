import { execFileSync } from 'node:child_process';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { launchCli } from '../support/heatsink.js';
import { RawClient } from '../support/raw-client.js';
import { eventually } from '../support/wait.js';

export const TOKEN = 'a-token-for-these-tests';
export const WITH_TOKEN = { HEATSINK_ADMIN_TOKEN: TOKEN };
export const BEARER = { authorization: `Bearer ${TOKEN}` };

/** Unlike `fetch`, it can send any Host and Origin. */
export function http(address: string, route: string, headers = {}, body?) {
  const [method, path] = route.split(' ');
  return new Promise<{ status: number; headers; body: string }>((resolve, reject) => {
    request(`http://${address}${path}`, { method, headers, agent: false }, async (response) =>
      resolve({ status: response.statusCode, headers: response.headers, body: await text(response) }),
    )
      .on('error', reject)
      .end(typeof body === 'object' ? JSON.stringify(body) : body);
  });
}

export async function rulesOf(proxy): Promise<string[]> {
  return JSON.parse((await http(proxy.admin, 'GET /api/rules')).body).rules.map(({ match }) => match);
}

/** Sends SIGHUP, and gives what the proxy logged about it. */
export async function reload(proxy): Promise<string> {
  const from = proxy.output.stderr.length;
  proxy.child.kill('SIGHUP');
  await eventually('the reload', () => /reloaded/.test(proxy.output.stderr.slice(from)));
  return proxy.output.stderr.slice(from);
}

/** The processes that the proxy has started. */
export function workersOf(proxy): number[] {
  const lines = execFileSync('ps', ['-A', '-o', 'pid=,ppid=']).toString().trim().split('\n');
  const pairs = lines.map((line) => line.trim().split(/\s+/).map(Number));
  return pairs.filter(([, parent]) => parent === proxy.child.pid).map(([pid]) => pid);
}

/** A client on any kind of socket, closed with its owner. */
export function clientOn(owner, socket): RawClient {
  owner.teardown(() => socket.destroy());
  return new RawClient(socket);
}

/** A proxy on addresses of the caller's choosing. Resolves once it is serving. */
export async function launchProxy(owner, args, options?) {
  const proxy = launchCli(['proxy', ...args], options);
  owner.teardown(() => proxy.stop());
  await eventually('the proxy to start', () => /admin token/.test(proxy.output.stderr) || !proxy.isRunning());
  if (!proxy.isRunning()) throw new Error(`the proxy did not start: ${proxy.output.stderr}`);
  return proxy;
}
