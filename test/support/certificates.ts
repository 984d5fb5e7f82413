import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { scratchFolder } from './process.js';

function makeCertificate(name: string, ...args: string[]) {
  const folder = scratchFolder();
  const files = { cert: join(folder, 'cert.pem'), key: join(folder, 'key.pem') };
  const request = ['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-days', '2'];
  const output = ['-subj', `/CN=${name}`, '-out', files.cert, '-keyout', files.key];
  execFileSync('openssl', [...request, ...output, ...args], { stdio: 'pipe' });
  return files;
}

/** A new authority. `issue('DNS:redis.test', 'IP:127.0.0.1')` gives the paths of a certificate and its key. */
export function createAuthority() {
  const { cert: ca, key } = makeCertificate('authority');
  const issue = (...names: string[]) =>
    makeCertificate(
      'subject',
      ...['-CA', ca, '-CAkey', key],
      ...['-addext', `subjectAltName=${names.join(',')}`, '-addext', 'basicConstraints=CA:FALSE'],
    );
  return { ca, issue };
}

/** The arguments that make a Redis server speak TLS on a second port. */
export function redisTlsArgs(port: number, ca: string, { cert, key }: { cert: string; key: string }) {
  return ['--tls-port', port, '--tls-ca-cert-file', ca, '--tls-cert-file', cert, '--tls-key-file', key];
}
