// Runs before each test file. The files of one worker share their modules, so the hook is set here and not on import.
import tls from "node:tls";
import { afterAll } from "vitest";
import { finishFile } from "./cleanup.ts";

// A system's OpenSSL may prefer P-384, whose handshake costs five times as much. Every write takes one.
tls.DEFAULT_ECDH_CURVE = "X25519:P-256";

afterAll(finishFile);
