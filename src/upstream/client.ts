import { Redis, type RedisOptions } from 'ioredis';
import { splitAddress } from './address.js';
import type { Endpoint } from './endpoint.js';
import { CONNECT_TIMEOUT_MS, KEEP_ALIVE_MS, type Upstream } from './upstream.js';

/** The server is up, but will not let the proxy in, or not let it look. */
export class AccessDenied extends Error {}

export interface ClientOptions extends Pick<RedisOptions, 'commandTimeout' | 'enableAutoPipelining' | 'stringNumbers'> {
  /** Instead of the endpoint's. */
  db?: number;
  /** Instead of the endpoint's, as for a Sentinel. */
  credentials?: Pick<Endpoint, 'username' | 'password'>;
  /** Shown in CLIENT LIST. */
  name?: string;
}

const ADVICE: [symptom: RegExp, advice: string][] = [
  [/ECONNREFUSED|ENOENT/, 'nothing is listening there'],
  [/ENOTFOUND|EAI_AGAIN/, 'the host name does not resolve'],
  [/altnames|cert's CN/, 'set the TLS server name to one that the certificate bears'],
  [/self.signed|unable to (verify|get)/, "give the certificate's authority as the TLS CA"],
  [/certificate required|handshake failure/, 'the server may want a client certificate'],
];

/** Whether the server itself answered with this error, as opposed to the connection failing. */
export function isReplyError(error: unknown): error is Error {
  return error instanceof Error && error.name === 'ReplyError';
}

/**
 * A connected and authenticated RESP2 client, for work off the hot path; end it with `disconnect()`. It never
 * reconnects, so no command is ever sent twice: after a drop, its `status` is `end` and commands are rejected.
 */
export async function openClient(
  upstream: Upstream,
  address: string = upstream.endpoint.address,
  { db = upstream.endpoint.db, credentials = upstream.endpoint, name = 'heatsink', ...options }: ClientOptions = {},
): Promise<Redis> {
  const client = new Redis({
    ...splitAddress(address),
    tls: upstream.tlsOptions(address),
    protocol: 2,
    lazyConnect: true,
    retryStrategy: null,
    enableOfflineQueue: false,
    enableReadyCheck: false,
    disableClientInfo: true,
    maintNotifications: 'disabled',
    keepAlive: KEEP_ALIVE_MS,
    connectTimeout: 0,
    disconnectTimeout: 0,
    ...options,
  });
  // Commands fail only with "Connection is closed"; the cause comes as an event.
  let cause: Error | undefined;
  client.on('error', (error) => {
    cause ??= error;
  });
  const timer = setTimeout(() => {
    cause ??= new Error('timed out');
    client.disconnect();
  }, options.commandTimeout ?? CONNECT_TIMEOUT_MS);
  try {
    await client.connect();
    await authenticate(client, address, credentials);
    await introduce(client, address, name);
    if (db !== 0) await client.select(db);
    return client;
  } catch (error) {
    client.disconnect();
    if (error instanceof AccessDenied) throw error;
    throw new Error(`cannot connect to ${address}: ${explain(cause ?? (error as Error), upstream.endpoint.tls)}`);
  } finally {
    clearTimeout(timer);
  }
}

async function authenticate(
  client: Redis,
  address: string,
  { username, password }: Pick<Endpoint, 'username' | 'password'>,
): Promise<void> {
  if (password === undefined) return;
  try {
    await client.call('AUTH', ...(username === undefined ? [] : [username]), password);
  } catch (error) {
    if (!isReplyError(error) || /^(DENIED|ERR max number)/.test(error.message)) throw error;
    if (/without any password configured|no password is set/.test(error.message)) return;
    // Only the code: a server that does not know AUTH quotes its arguments back.
    throw new AccessDenied(`${address} refused the user name or password (${error.message.split(' ')[0]})`);
  }
}

/** Also shows whether a password is missing. A server may refuse the name itself. */
async function introduce(client: Redis, address: string, name: string): Promise<void> {
  try {
    await client.client('SETNAME', name);
  } catch (error) {
    if (!isReplyError(error) || /^(DENIED|ERR max number)/.test(error.message)) throw error;
    if (error.message.startsWith('NOAUTH')) {
      throw new AccessDenied(`${address} needs a password; give it in the URL, as in redis://:PASSWORD@${address}`);
    }
  }
}

function explain(error: NodeJS.ErrnoException & { library?: string; reason?: string }, usesTls: boolean): string {
  // OpenSSL's message buries its reason among addresses and source paths.
  const message = ((error.library && error.reason) || error.message || String(error.code)).replace(/[.\s]+$/, '');
  const advice = ADVICE.find(([symptom]) => symptom.test(message))?.[1];
  if (advice !== undefined) return `${message}; ${advice}`;
  if (!/timed out|ECONNRESET|is closed|wrong version/.test(message)) return message;
  return `${message}; ${usesTls ? 'if it does not speak TLS, use redis://' : 'if it speaks TLS, use rediss://'}`;
}
