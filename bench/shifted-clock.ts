import { readFileSync } from 'node:fs';

// Preloaded into a proxy, so that an hour can pass in seconds. On SIGUSR2 both of its clocks run ahead by the
// milliseconds written in a file.

let shiftMs = 0;
const wallClock = Date.now;
const monotonicClock = performance.now.bind(performance);

Date.now = () => wallClock() + shiftMs;
performance.now = () => monotonicClock() + shiftMs;
process.on('SIGUSR2', () => {
  shiftMs = Number(readFileSync(process.env.CLOCK_SHIFT_FILE, 'utf8'));
});
