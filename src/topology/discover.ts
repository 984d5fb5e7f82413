import type { Redis } from 'ioredis';
import { openClient } from '../upstream/client.js';
import type { Endpoint } from '../upstream/endpoint.js';
import { CONNECT_TIMEOUT_MS, type Upstream } from '../upstream/upstream.js';
import { toTopologyNode } from './cluster-nodes.js';
import { serverWithReplicas } from './info.js';
import { askSentinel, askServer } from './questions.js';
import type { SentinelSettings } from './settings.js';
import type { Topology } from './topology.js';

/** Asks once what is behind the upstream, and leaves no connection open. */
export async function discover(upstream: Upstream, sentinel?: SentinelSettings): Promise<Topology> {
  if (sentinel) return discoverThroughSentinels(upstream, sentinel);
  const { address } = upstream.endpoint;
  const { info, cluster } = await visit(upstream, upstream.endpoint, (client) => askServer(client, address));
  if (cluster) return { kind: 'cluster', nodes: cluster.map(toTopologyNode) };
  return { kind: 'single', nodes: serverWithReplicas(address, info) };
}

async function discoverThroughSentinels(upstream: Upstream, { endpoints, name }: SentinelSettings): Promise<Topology> {
  const failures: string[] = [];
  for (const endpoint of endpoints) {
    try {
      const { nodes } = await visit(upstream, endpoint, (client) => askSentinel(client, endpoint.address, name));
      return { kind: 'sentinel', nodes };
    } catch (error) {
      failures.push((error as Error).message);
    }
  }
  throw new Error(`no Sentinel gave the primary's address: ${failures.join('; ')}`);
}

async function visit<Answer>(
  upstream: Upstream,
  endpoint: Endpoint,
  ask: (client: Redis) => Promise<Answer>,
): Promise<Answer> {
  const options = { credentials: endpoint, db: 0, commandTimeout: CONNECT_TIMEOUT_MS };
  const client = await openClient(upstream, endpoint.address, options);
  try {
    return await ask(client);
  } finally {
    client.disconnect();
  }
}
