import { randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { isLoopback, isWildcard } from '../config/listen-address.js';
import type { HostPort } from '../upstream/address.js';

export function generateToken(): string {
  return randomBytes(24).toString('base64url');
}

/** Named after the address that the proxy bound, so that a token is never offered to any other. */
export function tokenFile({ host, port }: HostPort): string {
  const stateFolder = process.env.XDG_STATE_HOME || join(homedir(), '.local/state');
  return join(stateFolder, 'heatsink', `admin-${isWildcard(host) ? 'any' : host.replaceAll(':', '_')}-${port}.token`);
}

export function saveToken(address: HostPort, token: string): void {
  const file = tokenFile(address);
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  // Writing over a file left behind would keep its permissions.
  forgetToken(address);
  writeFileSync(file, `${token}\n`, { mode: 0o600, flag: 'wx' });
}

export function forgetToken(address: HostPort): void {
  rmSync(tokenFile(address), { force: true });
}

/** The token of the proxy on this machine that a connection from `localIp` reached at `peer`. */
export function findToken(peer: HostPort, localIp: string): string | undefined {
  const isThisMachine = isLoopback(peer.host) || peer.host === localIp;
  for (const host of isThisMachine ? [peer.host, '0.0.0.0'] : []) {
    try {
      return readFileSync(tokenFile({ host, port: peer.port }), 'utf8').trim();
    } catch {
      // Another user's proxy, or none. Its answer says what to do if a token is needed.
    }
  }
  return undefined;
}
