export { asOutputs, column, listDataSource, objectDataSource } from "./data-source.ts";
export type { Declaration, Row, Surroundings, Write } from "./declaration.ts";
export { decodeRow } from "./decode.ts";
export { encodeAll } from "./encode.ts";
export { idOutput, legacyId, needs } from "./fields.ts";
export { leavesOf, optionsOf, textOf } from "./leaves.ts";
export { defineObject, type ObjectResource } from "./resource.ts";
export { requireVersion, requireVersions } from "./versions.ts";
