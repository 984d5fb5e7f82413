import { type Logger, pino } from 'pino';
import type { LogSettings } from '../config/settings.js';

/** If nothing reads the log, lines past this much are dropped rather than left to hold up traffic. */
const MAX_UNWRITTEN_BYTES = 1024 * 1024;
const REPEAT_AFTER_MS = 10_000;
const MAX_RECENT_WARNINGS = 20;

export async function createLog({ level, format }: LogSettings): Promise<Logger> {
  const destination = {
    write(line: string): void {
      if (process.stderr.writableLength < MAX_UNWRITTEN_BYTES) process.stderr.write(line);
    },
  };
  // A log reader that goes away must not take the proxy with it.
  process.stderr.on('error', () => {});
  const options = { level, timestamp: pino.stdTimeFunctions.isoTime };
  if (format === 'json' || (format === 'auto' && !process.stderr.isTTY)) return pino(options, destination);
  const { prettyFactory } = await import('pino-pretty');
  const prettify = prettyFactory({
    colorize: process.stderr.isTTY === true && process.stderr.hasColors(),
    ignore: 'pid,hostname',
    singleLine: true,
    translateTime: 'SYS:HH:MM:ss',
  });
  return pino(options, { write: (line) => destination.write(prettify(line)) });
}

/** For what any client can set off: each message is logged at most once in a while. */
export function sparingly(log: Logger): (message: string) => void {
  const recent = new Set<string>();
  return (message) => {
    if (recent.has(message) || recent.size >= MAX_RECENT_WARNINGS) return;
    recent.add(message);
    setTimeout(() => recent.delete(message), REPEAT_AFTER_MS).unref();
    log.warn(message);
  };
}
