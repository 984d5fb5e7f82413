import { type Command, Option } from 'commander';
import { AdminClient } from '../admin/client.js';
import { ADMIN_FLAG, CONFIG_FLAG, flagName, PROXY_FLAGS, type SettingFlag, UPSTREAM_FLAGS } from '../config/flags.js';
import { hideCredentials, locate, settingsError, singleLayer } from '../config/layer.js';
import { DEFAULT_ADMIN, parseAdminAddress } from '../config/listen-address.js';
import { readSources, type Sources } from '../config/sources.js';
import type { SentinelSettings } from '../topology/settings.js';
import type { Upstream } from '../upstream/upstream.js';
import { repeatable } from './arguments.js';

// Flags that stand for settings. They are kept as text here, and judged together with the variables and the file.

export function addSettingFlags(command: Command, flags: readonly SettingFlag[]): Command {
  for (const { flag, help, repeatable: isRepeatable } of flags) {
    const option = new Option(flag, help);
    if (!command.options.some(({ long }) => long === option.long)) {
      command.addOption(isRepeatable ? option.argParser(repeatable) : option);
    }
  }
  return command.configureOutput({ outputError: (message, write) => write(hideCredentials(message)) });
}

/** The sources of a command that was given `flags` and has parsed its arguments. */
export function sourcesOf(command: Command, flags: readonly SettingFlag[] = PROXY_FLAGS): Sources {
  const layers = flags.flatMap((flag) => {
    const value = command.getOptionValue(new Option(flag.flag).attributeName());
    return value === undefined ? [] : [singleLayer(flagName(flag), flag.key, value === true ? 'yes' : value)];
  });
  return { flags: layers, environment: process.env };
}

/** `--admin` and `--config`. With `several`, `--admin` may be repeated or hold a list. */
export function addAdminFlags(command: Command, { several = false } = {}): Command {
  const help = several ? `${ADMIN_FLAG.help}; repeat it to merge several proxies` : ADMIN_FLAG.help;
  return addSettingFlags(command, [{ ...ADMIN_FLAG, help, repeatable: several }, CONFIG_FLAG]);
}

/** One client for each address. Reads only the two settings that it needs: loading the schema would double start-up. */
export async function adminClientsOf(command: Command): Promise<AdminClient[]> {
  const { layers, tree } = await readSources(sourcesOf(command, [ADMIN_FLAG, CONFIG_FLAG]), ['admin', 'adminToken']);
  const token = tree.adminToken as string | undefined;
  try {
    const addresses = new Set(String(tree.admin ?? DEFAULT_ADMIN).split(','));
    return [...addresses].map((address) => new AdminClient(parseAdminAddress(address), token));
  } catch (error) {
    throw settingsError([`${locate(layers, ['admin'])}: ${(error as Error).message}`]);
  }
}

export async function adminClientOf(command: Command): Promise<AdminClient> {
  const [client, ...others] = await adminClientsOf(command);
  if (others.length > 0) throw settingsError([`heatsink ${command.name()} takes one --admin address`]);
  return client;
}

/** `--upstream`, with its TLS and Sentinel flags, and `--config`. */
export function addUpstreamFlags(command: Command): Command {
  return addSettingFlags(command, [...UPSTREAM_FLAGS, CONFIG_FLAG]);
}

export interface ChosenUpstream {
  upstream: Upstream;
  sentinel?: SentinelSettings;
  /** False if no flag, variable or file names a server, so that it is only the default. */
  isGiven: boolean;
}

export async function upstreamOf(command: Command): Promise<ChosenUpstream> {
  const [{ loadSettings }, { Upstream }] = await Promise.all([
    import('../config/load.js'),
    import('../upstream/upstream.js'),
  ]);
  const { settings, tree } = await loadSettings(sourcesOf(command, [...UPSTREAM_FLAGS, CONFIG_FLAG]));
  const { sentinel } = settings.topology;
  const isGiven = tree.upstream !== undefined || sentinel !== undefined;
  return { upstream: new Upstream(settings.upstream, settings.upstreamTls), sentinel, isGiven };
}
