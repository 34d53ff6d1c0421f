import { describePeerCase } from "../support/peer-cases.ts";

describePeerCase("telmate-clone-cloudinit");
describePeerCase("telmate-disk-list");
describePeerCase("telmate-disks-nested");
describePeerCase("telmate-lxc");
describePeerCase("telmate-lxc-guest");
