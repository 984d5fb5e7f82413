import { execFileSync } from 'node:child_process';

// Preloaded into the proxy and its workers, so that a modest crowd uses up their descriptors.
execFileSync('prlimit', ['--pid', String(process.pid), '--nofile=256']);
