import { type Family, nativeName } from "../../objects/family.ts";

export const volume: Family = {
  resources: [nativeName("volume", async () => (await import("./volume.ts")).volume)],
};
