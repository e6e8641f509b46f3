/** What Linux says of running processes. */

import { readdirSync, readFileSync } from "node:fs";

function status(pid: number, field: string): string | undefined {
  try {
    return new RegExp(`^${field}:\\s+(\\S+)`, "m").exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1];
  } catch {
    return undefined;
  }
}

/** A zombie has ended: in a container there may be nobody to collect it. */
export const isRunning = (pid: number): boolean => (status(pid, "State") ?? "Z") !== "Z";

export const residentMiB = (pid: number): number => Number(status(pid, "VmRSS")) / 1024;

/** The most that it has had so far. Not a number once it has ended. */
export const peakMiB = (pid: number): number => Number(status(pid, "VmHWM")) / 1024;

/** In user and kernel mode, which Linux counts in hundredths of a second. Children count once they have ended. */
export function cpuSeconds(pid: number, whose: "own" | "children" = "own"): number {
  const [user, kernel] = readFileSync(`/proc/${pid}/stat`, "utf8").replace(/.*\) /, "").split(" ").slice(whose === "own" ? 11 : 13);
  return (Number(user) + Number(kernel)) / 100;
}

export const openFiles = (pid: number): number => readdirSync(`/proc/${pid}/fd`).length;

export function descendants(ancestor: number): number[] {
  const all = readdirSync("/proc").map(Number).filter(Number.isInteger);
  const children = Map.groupBy(all, (pid) => Number(status(pid, "PPid")));
  const below = (parent: number): number[] => (children.get(parent) ?? []).flatMap((pid) => [pid, ...below(pid)]);
  return below(ancestor);
}
