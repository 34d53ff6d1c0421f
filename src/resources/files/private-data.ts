import { isFlag, isNumber, isText, privateEntry } from "../../schema/private-data.ts";

/** Names the write that made this resource's file. */
export const writtenBy = privateEntry<string>("writer", { accepts: isText });

/** The file's size when it was stored. */
export const storedSize = privateEntry<number>("stored_size", { accepts: isNumber });

/** The SHA-256 of a small local file when it was uploaded. */
export const uploadedDigest = privateEntry<string>("sha256", { accepts: isText });

/** The file was last seen in a directory storage that is not on its node's root file system. */
export const onOwnFileSystem = privateEntry<boolean>("own_file_system", { accepts: isFlag });
