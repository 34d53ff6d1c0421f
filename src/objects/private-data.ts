import { isFlag, isTexts, privateEntry } from "../schema/private-data.ts";

/** The computed attributes that the last apply set. */
export const writtenAttributes = privateEntry<readonly string[]>("written", { accepts: isTexts });

/** The object was imported, and no apply has changed it since. */
export const justImported = privateEntry<boolean>("imported", { accepts: isFlag });
