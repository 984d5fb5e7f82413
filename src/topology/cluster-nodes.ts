import type { SlotRange } from '../keys/slots.js';
import { formatAddress, splitAddress, splitHostPort } from '../upstream/address.js';
import type { TopologyNode } from './topology.js';

/** A node with everything by which a reply may name it. */
export interface ClusterNode extends TopologyNode {
  id?: string;
  /** Its other addresses: by IP if `address` is by name, and the other way round. */
  aliases: string[];
  /** Whether it gave the reply. */
  myself?: boolean;
}

/** One range of CLUSTER SLOTS, decoded to strings, numbers and arrays. The primary comes first. */
export type SlotsEntry = [
  first: number,
  last: number,
  ...nodes: [host: string | null, port: number, id?: string, metadata?: string[]][],
];

/** Redis leaves a host empty, null or `?` to mean "the one that you are talking to". */
export function resolveHost(host: string | null | undefined, asked: string): string {
  if (host && host !== '?') return host;
  const location = splitAddress(asked);
  return 'host' in location ? location.host : '127.0.0.1';
}

/** Reads the `ip:port@bus,hostname` field of a CLUSTER NODES line. */
export function parseNodeField(field: string, asked: string): { address: string; byName?: string } {
  const [place, hostname] = field.split(',');
  const { host, port } = splitHostPort(place.split('@')[0]);
  const address = formatAddress(resolveHost(host, asked), port);
  return hostname ? { address, byName: formatAddress(hostname, port) } : { address };
}

/** Reads CLUSTER NODES as given by `asked`. Nodes that have no address, or have not finished joining, are left out. */
export function parseClusterNodes(text: string, asked: string, preferNames = false): ClusterNode[] {
  const primaryIds = new Map<ClusterNode, string>();
  const byId = new Map<string, ClusterNode>();
  for (const line of text.split(/\r?\n/)) {
    const [id, field, flagList, primaryId, , , , link, ...slots] = line.split(' ');
    if (link === undefined || /noaddr|handshake/.test(flagList)) continue;
    const { address, byName } = parseNodeField(field, asked);
    const names = byName === undefined ? [address] : preferNames ? [byName, address] : [address, byName];
    const node: ClusterNode = {
      id,
      address: names[0],
      aliases: names.slice(1),
      slots: slots.filter((range) => /^\d+(-\d+)?$/.test(range)).map(parseRange),
      healthy: !/\bfail\b/.test(flagList),
      myself: flagList.includes('myself'),
    };
    byId.set(id, node);
    primaryIds.set(node, primaryId);
  }
  for (const [node, primaryId] of primaryIds) {
    const primary = byId.get(primaryId);
    if (primary) node.replicaOf = primary.address;
  }
  return inAddressOrder(byId.values());
}

export function parseClusterSlots(entries: SlotsEntry[], asked: string): ClusterNode[] {
  const nodes = new Map<string, ClusterNode>();
  for (const [first, last, ...servers] of entries) {
    const [primary, ...replicas] = servers.map(([host, port, id, metadata = []]) => {
      const others = metadata.filter((_, index) => index % 2 === 1 && /^(ip|hostname)$/.test(metadata[index - 1]));
      const [preferred, ...rest] = [host, ...others].filter((name) => name && name !== '?');
      const address = formatAddress(resolveHost(preferred, asked), port);
      const aliases = rest.map((name) => formatAddress(name as string, port));
      if (!nodes.has(address)) nodes.set(address, { id, address, aliases, slots: [], healthy: true });
      return nodes.get(address) as ClusterNode;
    });
    primary?.slots.push([first, last]);
    for (const replica of replicas) replica.replicaOf = primary.address;
  }
  return inAddressOrder(nodes.values());
}

function parseRange(range: string): SlotRange {
  const [first, last = first] = range.split('-').map(Number);
  return [first, last];
}

/** Redis's own order differs from node to node. With this one, every proxy hands out ports alike. */
function inAddressOrder(nodes: Iterable<ClusterNode>): ClusterNode[] {
  const sortKey = ({ address }: ClusterNode): string => address.replace(/\d+/g, (digits) => digits.padStart(5, '0'));
  return [...nodes].sort((a, b) => (sortKey(a) < sortKey(b) ? -1 : 1));
}

export function toTopologyNode({ address, replicaOf, slots, healthy }: ClusterNode): TopologyNode {
  return replicaOf === undefined ? { address, slots, healthy } : { address, replicaOf, slots, healthy };
}
