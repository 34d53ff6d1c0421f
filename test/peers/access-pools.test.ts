import { describePeerCase } from "../support/peer-cases.ts";

describePeerCase("bpg-access");
describePeerCase("bpg-pool");
describePeerCase("telmate-pool", { bothEngines: "throughout" });
