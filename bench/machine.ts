import { execFileSync, spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';

// What the benchmarks ask of Linux: programs, cores, CPU time, memory and descriptors.

export function requireProgram(program: string, debianPackage: string): void {
  if (spawnSync('sh', ['-c', 'command -v "$0"', program]).status === 0) return;
  throw new Error(`${program} is not on PATH; install it with: sh .ci/install ${debianPackage}`);
}

function statusField(pid: number, name: string): string {
  return new RegExp(`^${name}:\\s*(\\S+)`, 'm').exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1];
}

function threadFiles(pid: number, name: string): string[] {
  return readdirSync(`/proc/${pid}/task`).map((thread) => readFileSync(`/proc/${pid}/task/${thread}/${name}`, 'utf8'));
}

export function childrenOf(pid: number): number[] {
  return threadFiles(pid, 'children').join(' ').split(' ').filter(Boolean).map(Number);
}

/** Sums a figure over a process and its descendants, such as a proxy's workers. */
function sumOverFamily(pid: number, figure: (pid: number) => number): number {
  return childrenOf(pid).reduce((sum, child) => sum + sumOverFamily(child, figure), figure(pid));
}

/** User and system time of every thread, from the scheduler's nanosecond counts. */
export function cpuSeconds(pid: number): number {
  const own = (member: number) =>
    threadFiles(member, 'schedstat').reduce((sum, line) => sum + Number.parseFloat(line), 0);
  return sumOverFamily(pid, own) / 1e9;
}

export function residentBytes(pid: number): number {
  return sumOverFamily(pid, (member) => Number(statusField(member, 'VmRSS')) * 1024);
}

export function peakResidentBytes(pid: number): number {
  return sumOverFamily(pid, (member) => Number(statusField(member, 'VmHWM')) * 1024);
}

export function openDescriptors(pid: number): number {
  return sumOverFamily(pid, (member) => readdirSync(`/proc/${member}/fd`).length);
}

/** The most descriptors that a process started from here can have. */
export function descriptorLimit(): number {
  return Number(/^Max open files\s+\S+\s+(\d+)/m.exec(readFileSync('/proc/self/limits', 'utf8'))[1]);
}

export function limitFileSize(pid: number, bytes: number): void {
  execFileSync('prlimit', ['--pid', String(pid), `--fsize=${bytes}:`]);
}

/** The cores that this process may use. */
export function allowedCores(): number[] {
  return statusField(process.pid, 'Cpus_allowed_list')
    .split(',')
    .flatMap((range) => {
      const [first, last = first] = range.split('-').map(Number);
      return Array.from({ length: last - first + 1 }, (_, offset) => first + offset);
    });
}

/** Confines every thread of a process, and what it starts from now on, to these cores. */
export function pin(pid: number, cores: number[]): void {
  execFileSync('taskset', ['--all-tasks', '--cpu-list', '--pid', cores.join(','), String(pid)]);
}
