import { rm } from 'node:fs/promises';
import { type Command, Option } from 'commander';
import { formatDuration, parseDuration } from '../../input/units.js';
import { download } from '../../recording/download.js';
import { RecordingFile, type RecordingSummary } from '../../recording/recording-file.js';
import { DEFAULT_ROTATION } from '../../recording/settings.js';
import { asText, printJson, printLines } from '../../terminal/screen.js';
import { countOf, formatBytes } from '../../text/numbers.js';
import { shellCommand } from '../../text/shell.js';
import { argumentOf, repeatable, sizeArgument } from '../arguments.js';
import { tell } from '../input-outcome.js';
import { jsonOption } from '../report-flags.js';
import { addAdminFlags, adminClientOf } from '../settings-flags.js';
import { stopSignal } from '../stop-signal.js';

const LONGEST_MS = parseDuration('7d');

interface RecordFlags {
  for?: number;
  values?: boolean;
  match?: string[];
  sample?: number;
  maxFileSize: number;
  maxTotalSize: number;
  json?: boolean;
}

function parseLength(text: string): number {
  const forMs = Math.round(parseDuration(text));
  if (forMs < 1 || forMs > LONGEST_MS) throw new Error(`Give a time from 1ms to ${formatDuration(LONGEST_MS)}.`);
  return forMs;
}

function parseSample(text: string): number {
  const [, amount, percent] = /^([\d.]+) ?(%)?$/.exec(text.trim()) ?? [];
  const share = Number(amount) / (percent ? 100 : 1);
  if (share > 0 && share <= 1) return share;
  throw new Error('Give a share of the keys, such as 10% or 0.1.');
}

function sizeOption(flag: string, help: string, usual: number): Option {
  return new Option(`${flag} <size>`, help).argParser(sizeArgument).default(usual, formatBytes(usual));
}

function describe({ ops, bytes, files, droppedOps, deletedFiles }: RecordingSummary): string[] {
  const lines = [
    `Recorded ${countOf(ops, 'op')} in ${formatBytes(bytes)}.`,
    droppedOps > 0 &&
      `The proxy dropped ${countOf(droppedOps, 'more op')} rather than wait for the network or the disk.`,
    deletedFiles > 0 && `Deleted the oldest ${countOf(deletedFiles, 'file')} to stay under --max-total-size.`,
    `Next: ${shellCommand(['heatsink', 'analyze'], files)}`,
  ];
  return lines.filter((line) => typeof line === 'string').map(asText);
}

async function record(command: Command, path: string, flags: RecordFlags): Promise<RecordingSummary> {
  const { values, match, sample, maxFileSize: maxFileBytes, maxTotalSize: maxTotalBytes } = flags;
  const admin = await adminClientOf(command);
  const signal = stopSignal();
  const failed = new AbortController();
  const file = await RecordingFile.create(path, { maxFileBytes, maxTotalBytes }, () => failed.abort());
  const response = await admin
    .stream('/api/record', { values, match, sample, forMs: flags.for ?? LONGEST_MS })
    .catch(async (error) => {
      await file.close();
      await rm(path);
      throw error;
    });
  const end = (): void =>
    void admin.endRecording(String(response.headers['heatsink-recording'])).catch(() => response.destroy());
  for (const reason of [signal, failed.signal]) {
    if (reason.aborted) end();
    else reason.addEventListener('abort', end);
  }
  tell(`Recording from ${admin.address} ${flags.for ? `for ${formatDuration(flags.for)}, or ` : ''}until Ctrl-C.`);
  return download(response, file);
}

export function define(command: Command): void {
  command
    .description('Record the traffic of a running proxy into a new file on this machine.')
    .argument('<file>', 'where to write, such as incident.hsr')
    .option('--for <duration>', 'how long to record (default: until Ctrl-C)', argumentOf(parseLength))
    .option('--values', 'keep values and other arguments too; never credentials')
    .option('--match <glob>', 'record only commands on keys that match; may be repeated', repeatable)
    .option('--sample <share>', 'record only this share of key names, such as 10%', argumentOf(parseSample))
    .addOption(sizeOption('--max-file-size', 'start a new file at this size', DEFAULT_ROTATION.maxFileBytes))
    .addOption(sizeOption('--max-total-size', 'delete its oldest files past this', DEFAULT_ROTATION.maxTotalBytes))
    .addOption(jsonOption());
  addAdminFlags(command).action(async (path: string, flags: RecordFlags) => {
    const summary = await record(command, path, flags);
    if (flags.json) printJson(summary);
    else printLines(describe(summary));
    if (summary.failure) throw new Error(summary.failure);
  });
}
