import { describePeerCase } from "../support/peer-cases.ts";

const CASES = ["minimal", "blank", "image-cloudinit", "many-devices", "imported"].map((name) => `bpg-vm-${name}`);

for (const name of [...CASES, "bpg-clone-inherit", "bpg-clone-overrides", "bpg-container", "bpg-cloned-vm"])
  describePeerCase(name, { bothEngines: true });
