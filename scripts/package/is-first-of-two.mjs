/**
 * npm prepares a clone twice: as it installs the build tools there, and again as it packs it. This succeeds the first
 * time, when building would be wasted.
 */
import { isAbsolute } from "node:path";

const { _PACOTE_NO_PREPARE_: isInClone, npm_package_resolved: packedFolder = "" } = process.env;
process.exitCode = isInClone && !isAbsolute(packedFolder) ? 0 : 1;
