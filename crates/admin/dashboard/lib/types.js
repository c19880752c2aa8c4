/** @file The parts of the admin API's replies that several modules share. `outlay openapi` has them in full. */

/**
 * @typedef {object} Limit Has exactly one of the four units.
 * @property {string} [usd]
 * @property {number} [tokens]
 * @property {number} [gpu_seconds]
 * @property {number} [requests]
 * @property {string} per
 * @property {"enforce" | "observe"} [mode]
 * @property {string[]} [models]
 */

/**
 * @typedef {object} Standing
 * @property {"own" | "each_child" | "default"} source
 * @property {string | number} spent
 * @property {string | number} held
 * @property {string | null} resets_at
 * @property {{to: string | number, until: string}} [raised]
 */

/** @typedef {Limit & Standing} LimitView */

/**
 * @typedef {object} Principal
 * @property {string} path
 * @property {string} [kind]
 * @property {LimitView[]} limits
 * @property {boolean} [frozen]
 * @property {string | null} frozen_by
 * @property {{calls_per_minute: number, until: string} | null} restraint
 * @property {{limits?: Limit[]}} [each_child]
 * @property {Record<string, any>} inherited
 * @property {string[]} notes
 * @property {string} [surface_id]
 */

/**
 * @typedef {object} EventView
 * @property {string} at
 * @property {string} kind
 * @property {string | null} principal
 * @property {string} message
 * @property {Record<string, any>} details
 */

/**
 * @typedef {object} Call
 * @property {string} id
 * @property {string} principal
 * @property {string | null} task
 * @property {string} model
 * @property {"held" | "settled" | "estimated" | "released"} state
 * @property {boolean} retry
 * @property {string} admitted_at
 * @property {string} held_usd
 * @property {string} cost_usd
 * @property {number} input_tokens
 * @property {number} output_tokens
 */

/**
 * @typedef {object} Task
 * @property {string} id
 * @property {string | null} parent
 * @property {string | null} [principal]
 * @property {string | null} type
 * @property {string | null} name
 * @property {"open" | "closed" | "cancelled" | "looped" | "expired"} state
 * @property {string} created_at
 * @property {string | null} deadline
 * @property {{usd?: string, steps?: number, retries?: number}} bounds
 * @property {{usd: string, held_usd: string, tokens: number, steps: number, retries: number, sub_tasks: number}} used
 * @property {{code: string, message: string} | null} stopped_by
 */

/**
 * @template Item
 * @typedef {{items: Item[], next: string | null}} Page
 */

export {};
