/** The rules that know no message, only the shapes that failures have on any project. */
import type { LogRule } from "../rule.js";
import { endingRules } from "./endings.js";
import { exceptionRules } from "./exceptions.js";
import { messageRules } from "./messages.js";
import { nonFiniteRule } from "./non-finite.js";

export const structureRules: LogRule[] = [...endingRules, ...exceptionRules, ...messageRules, nonFiniteRule];
