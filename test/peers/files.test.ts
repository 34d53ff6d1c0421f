import { describePeerCase } from "../support/peer-cases.ts";

describePeerCase("bpg-files");
