import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

export const fixturePath = (name: string) => fileURLToPath(new URL(`0.1.0/${name}`, import.meta.url));

export const fixture = (name: string) => JSON.parse(readFileSync(fixturePath(name), "utf8"));
