// The words for mainstreamness scores, the same on every page.

import { badge } from "./parts.js";

export const MEASURES = {
  distance: {
    name: "Mainstreamness",
    title: "Mainstreamness (D)",
    meaning: "How closely a listener’s plays match everyone’s. It rises with the popularity of the artists they play.",
  },
  rank: {
    name: "Rank order",
    title: "Rank order (R)",
    meaning: "Whether they order their artists as everyone does, popular or not. From −1 to 1.",
  },
  fraction: {
    name: "Fraction",
    title: "Fraction (F)",
    meaning: "How near each artist’s share of their plays is to that artist’s share of everyone’s. From 0 to 1.",
  },
};

export const TERTILES = {
  low: { tone: "warm", taste: "Niche" },
  mid: { tone: "neutral", taste: "In between" },
  high: { tone: "accent", taste: "Mainstream" },
};

/** Only D's tertiles are named for taste, since only D follows popularity. */
export const tasteBadge = (tertile) => tertile && badge(TERTILES[tertile].tone, TERTILES[tertile].taste);

export const artistName = (row) => row.artist ?? `Artist ${row.artist_id}`;

export const RANKERS = { blend: "Blend", als: "ALS", neighbours: "Neighbours", popular: "Most popular", svd: "SVD" };
