import { chmodSync } from 'node:fs';
import { createServer, type Server, type Socket } from 'node:net';
import { createServer as createTlsServer, Server as TlsServer } from 'node:tls';
import type { Location } from '../upstream/address.js';
import { KEEP_ALIVE_MS } from '../upstream/upstream.js';
import type { Certificates } from './certificates.js';
import { listen } from './listen.js';

const SOCKET_OPTIONS = { allowHalfOpen: true, noDelay: true, keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_MS };
const HANDSHAKE_TIMEOUT_MS = 10_000;

/** A worker's listening sockets, which all speak TLS or all do not. */
export class Listeners {
  private readonly servers: Server[] = [];
  private isClosed = false;

  constructor(
    private certificates: Certificates | undefined,
    private readonly onClient: (socket: Socket) => void,
    private readonly warn: (message: string) => void,
  ) {}

  async open(location: Location, socketMode?: number): Promise<void> {
    const server = this.certificates ? this.tlsServer(this.certificates) : createServer(SOCKET_OPTIONS, this.onClient);
    await listen(server, location, 'clients');
    if ('path' in location && socketMode !== undefined) chmodSync(location.path, socketMode);
    // Running out of file descriptors comes this way. The server keeps listening.
    server.on('error', (error) => this.warn(`A client could not be accepted: ${error.message}`));
    if (this.isClosed) server.close();
    else this.servers.push(server);
  }

  /** Clients that are connected keep the certificate that they saw. */
  renew(certificates: Certificates): void {
    this.certificates = certificates;
    for (const server of this.servers) if (server instanceof TlsServer) server.setSecureContext(certificates);
  }

  /** Stops accepting. Clients that are connected stay. */
  close(): void {
    this.isClosed = true;
    for (const server of this.servers.splice(0)) server.close();
  }

  private tlsServer(certificates: Certificates): TlsServer {
    const requestCert = certificates.ca !== undefined;
    const options = { ...SOCKET_OPTIONS, ...certificates, requestCert, handshakeTimeout: HANDSHAKE_TIMEOUT_MS };
    return createTlsServer(options, this.onClient).on('tlsClientError', (error, socket) => {
      const { code, reason } = error as NodeJS.ErrnoException & { reason?: string };
      const cause = socket.authorizationError ?? reason;
      // A TCP health check hangs up without a word.
      if (cause || code !== 'ECONNRESET') this.warn(`A client's TLS handshake failed: ${cause ?? error.message}`);
      socket.destroy();
    });
  }
}
