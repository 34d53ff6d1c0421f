import { expect } from "vitest";
import { describePeerCase } from "../support/peer-cases.ts";

describePeerCase("bpg-sdn", {
  // The peer left all of it staged.
  applied: async ({ sim }) =>
    expect(await sim.call("GET", "/nodes/pve/network", { type: "vnet" })).toMatchObject([{ iface: "labnet" }]),
});
