import { pino } from 'pino';

/** A logger that keeps its lines, parsed. */
export function memoryLog() {
  const lines = [];
  return { lines, log: pino({}, { write: (line) => lines.push(JSON.parse(line)) }) };
}
