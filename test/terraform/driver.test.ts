// The in-process driver stands in for the engines in most tests, so it must be as strict as they are.
import { describe, expect, it } from "vitest";
import type { ResourceType } from "../../src/schema/resource.ts";
import { UNKNOWN } from "../../src/schema/values.ts";
import { scratchFolder } from "../support/cleanup.ts";
import { Driver } from "../support/life-cycle.ts";
import { fixture } from "./fixture.ts";

async function driverWith(changes: Partial<ResourceType<string>> = {}) {
  const modern = { ...(await fixture.resources.proxmox_modern?.()), ...changes } as ResourceType<string>;
  const resources = { ...fixture.resources, proxmox_modern: async () => modern };
  return new Driver({ ...fixture, resources }, { store: scratchFolder() }, {});
}

describe("the in-process driver", () => {
  it("runs a life cycle as the engines do", async () => {
    const driver = await driverWith();
    const thing = await driver.create("proxmox_legacy", { name: "a", disk: [{}] });
    await thing.move("proxmox_modern");
    await thing.expectEmptyPlan({ name: "a" });
    const update = await thing.apply({ name: "a", big: 2 }, { atPlan: { name: "a", big: UNKNOWN } });
    expect(update).toMatchObject({ action: "update", changed: ["revision", "big"] });
    expect(await thing.apply({ name: "b" })).toMatchObject({ action: "replace", text: expect.stringMatching(/as a/) });
    expect((await driver.import("proxmox_modern", "b")).state).toMatchObject({ id: "id-b", born: "elsewhere" });
    await thing.destroy();
    expect((await driver.dataFailing("proxmox_modern", { name: "b" })).errors).toMatchObject([{ path: ["name"] }]);
  });

  it("rejects a plan that departs from the configuration", async () => {
    const driver = await driverWith({
      plan(change) {
        change.planned = { ...change.planned, big: 7 };
      },
    });
    await expect(driver.create("proxmox_modern", { name: "a" })).rejects.toThrow(/invalid plan.*big is planned as 7/s);
  });

  it("rejects a known value that changes between plan and apply", async () => {
    let revision = 0;
    const driver = await driverWith({
      plan(change) {
        change.planned = { ...change.planned, revision: revision++ };
      },
    });
    await expect(driver.create("proxmox_modern", { name: "a" })).rejects.toThrow(/revision was 0, and is now 1/);
  });
});
