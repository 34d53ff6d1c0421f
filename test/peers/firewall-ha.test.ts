import { describePeerCase } from "../support/peer-cases.ts";

describePeerCase("bpg-firewall");
describePeerCase("bpg-ha");
describePeerCase("bpg-storage-backup");
