// A small guest in one of the peers' forms, whose power and description change.
import fc from "fast-check";
import { expect } from "vitest";
import { CONTAINERS, VMS } from "../dialects.ts";
import { feature } from "./feature.ts";

export const peers = feature({
  step: fc.record({ running: fc.boolean(), description: fc.constantFrom("one", "two") }),
  join(world) {
    const dialect = [...VMS, ...CONTAINERS].find(({ type }) => type === world.form.type);
    if (world.isNative || !dialect) return undefined;
    return {
      configure: ({ running, description }) => ({
        ...dialect.blank({ name: "model", node: "pve", running }),
        description,
      }),
      async expect({ running, description }) {
        const held = (await world.server.config()).description;
        // An update that is killed as it ends leaves its note until the next one.
        const shown = held.replace(/<!-- Drover is at work: vmid=\d+&added=\S+ -->/, "");
        expect(shown.trim()).toBe(description);
        // Telmate's `start` only starts a container.
        if (dialect.type !== "proxmox_lxc") expect(await world.server.status()).toBe(running ? "running" : "stopped");
      },
    };
  },
});
