import { type Family, nativeName } from "../../objects/family.ts";

export const image: Family = {
  resources: [nativeName("image", async () => (await import("./image.ts")).image)],
};
