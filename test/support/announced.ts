// Holds the requests of an update to the warnings of its plan, without the provider's own list of effects.
import { expect } from "vitest";
import type { Simulator } from "../../src/simulator/index.ts";
import { parts } from "./guests.ts";

const POWER = {
  start: /(will|may) be (started|restarted)/,
  reboot: /(will|may) be restarted/,
  shutdown: /(will|may) be (shut down|restarted)/,
  stop: /(will|may) be (shut down|restarted)/,
  migrate: /(will|may) be migrated/,
  template: /(will|may) be converted/,
};

const isDisk = (slot: string, text: unknown) =>
  /^(scsi|sata|ide|virtio|efidisk|tpmstate|mp)\d/.test(slot) &&
  text !== undefined &&
  !/cdrom|cloudinit|serial=cidata-/.test(`${text}`);

/**
 * `before` is the guest's config as the apply found it, and `said` the text of the plan that the user saw. `seeds` are
 * the volumes that have held inline data, which go unannounced.
 */
export function expectOnlyAnnounced(
  requests: Simulator["requests"],
  before: Record<string, unknown>,
  said: string,
  seeds: ReadonlySet<string> = new Set(),
) {
  const sentences = said.split("\n\n");
  const isAttachedAgain = (key: string) =>
    requests.some(({ params }) => Object.values(params).some((text) => parts(text)[""] === before[key]));
  for (const { method, path, params } of requests.filter((each) => each.method !== "GET")) {
    const announcement = POWER[path.split("/").at(-1) ?? ""];
    if (announcement) expect(said, `${method} ${path} was not announced`).toMatch(announcement);
    const removed = path.endsWith("/config") ? String(params.delete ?? "").split(",") : [];
    for (const slot of removed.filter((each) => isDisk(each, before[each]))) {
      const named = sentences.filter((each) => each.includes(`${slot} (${parts(before[slot])[""]}`)).join();
      const verbs = params.force ? /be deleted/ : /be deleted|be detached|move to/;
      expect(named, `the removal of ${slot} was not announced by: ${said}`).toMatch(verbs);
    }
    // A container's volume is freed once it is unused.
    // So is the seed that a VM's new one has displaced.
    const isOldSeed = (key: string) =>
      key in before && !isAttachedAgain(key)
        ? seeds.has(String(before[key]))
        : /serial=cidata-/.test(Object.values(before).join());
    if (removed.some((each) => /^unused\d/.test(each) && !isOldSeed(each))) expect(said).toMatch(/be deleted/);
  }
}
