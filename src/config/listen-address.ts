import { isIPv6 } from 'node:net';
import { resolve } from 'node:path';

export interface HostPort {
  host: string;
  port: number;
}

export type ListenAddress = HostPort | { path: string };

export const LOOPBACK = '127.0.0.1';
export const DEFAULT_ADMIN: HostPort = { host: LOOPBACK, port: 9380 };
export const MAX_PORT = 65_535;

/** The least that `sun_path` holds, on macOS. A longer path would be cut short without a word. */
const MAX_SOCKET_PATH_BYTES = 103;
const HOST_PORT = /^(?:(?:\[(.+)\]|([\w.-]+)):)?(\d{1,5})$/;

function parseHostPort(text: string, otherForms: string): HostPort {
  const [, ipv6, name, port] = HOST_PORT.exec(text.trim()) ?? [];
  if (Number(port) <= MAX_PORT && (ipv6 === undefined || isIPv6(ipv6))) {
    return { host: (ipv6 ?? name ?? LOOPBACK).toLowerCase(), port: Number(port) };
  }
  throw new Error(
    `${JSON.stringify(text)} is not an address; give PORT (up to ${MAX_PORT}), HOST:PORT${otherForms} or [IPV6]:PORT`,
  );
}

/** Also takes the dashboard's URL, as copied from a browser. */
export function parseAdminAddress(text: string): HostPort {
  return parseHostPort(text.replace(/^\s*http:\/\/([^/#?]*).*$/i, '$1'), '');
}

export function parseListenAddress(text: string): ListenAddress {
  const [, unixPath, plainPath] = /^(?:unix:(?:\/\/)?(.+)|(\.{0,2}\/.+))$/.exec(text.trim()) ?? [];
  if ((unixPath ?? plainPath) === undefined) return parseHostPort(text, ', /path/to.sock');
  const path = resolve(unixPath ?? plainPath);
  if (Buffer.byteLength(path) > MAX_SOCKET_PATH_BYTES) {
    throw new Error(`a socket's path can be at most ${MAX_SOCKET_PATH_BYTES} bytes long`);
  }
  return { path };
}

export function formatListenAddress(address: ListenAddress): string {
  if ('path' in address) return address.path;
  return `${isIPv6(address.host) ? `[${address.host}]` : address.host}:${address.port}`;
}

/** Whether an IP address, in any form that a socket reports, is one of 127.0.0.0/8 or ::1. */
export function isLoopback(ip: string): boolean {
  return ip === '::1' || /^(::ffff:)?127(\.\d+){3}$/.test(ip);
}

export function isWildcard(host: string): boolean {
  return host === '0.0.0.0' || host === '::';
}
