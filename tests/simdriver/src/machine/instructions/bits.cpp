// Logic, shifts and the rearranging of bits.
#include "../decoder.h"
#include "shifts.h"

namespace sim::machine {
namespace {

// Any function of three bits. Bit 4a + 2b + c of its table is its value.
class TruthTable {
 public:
  explicit TruthTable(u32 table) {
    for (int row = 0; row < 8; ++row) rows_[row] = -(table >> row & 1);
  }

  u32 operator()(u32 a, u32 b, u32 c) const {
    auto pick = [](u32 choice, u32 if_clear, u32 if_set) { return if_clear ^ (choice & (if_clear ^ if_set)); };
    auto by_c = [&](int row) { return pick(c, rows_[row], rows_[row + 1]); };
    return pick(a, pick(b, by_c(0), by_c(2)), pick(b, by_c(4), by_c(6)));
  }

 private:
  u32 rows_[8];
};

Action logic(Decoder& in) {
  constexpr u32 a_and_b = 0xc0, a_or_b = 0xfc;
  in.ignore({"LUT"});
  auto nonzero = in.optional_predicate_target();
  auto result = in.target<u32>();
  auto a = in.source<u32>(), b = in.source<u32>(), c = in.source<u32>();
  u32 table = in.integer();
  auto further = in.source<bool>();
  Action set = table == a_and_b  ? lanewise(std::bit_and<u32>(), result, a, b)
               : table == a_or_b ? lanewise(std::bit_or<u32>(), result, a, b)
                                 : lanewise(TruthTable(table), result, a, b, c);
  if (!nonzero.wanted()) return set;
  bool both = in.has("PAND");
  return [=](Warp& warp, Mask lanes) {
    set(warp, lanes);
    Mask found = lanes_where([&](int lane) { return warp.registers[result.index][lane] != 0; });
    nonzero.set_mask(warp, lanes, both ? found & further.mask(warp) : found | further.mask(warp));
  };
}

// A register among its operands stands for its sign.
Action predicate_logic(Decoder& in) {
  in.ignore({"LUT"});
  auto first = in.target<bool>(), second = in.target<bool>();
  struct Input {
    Source<bool> predicate = never;
    std::optional<Place> sign;
    Mask mask(const Warp& warp) const { return sign ? top_bits(*sign->in(warp)) : predicate.mask(warp); }
  } inputs[3];
  for (Input& input : inputs) {
    if (in.take_suffix() == "SIGN") input.sign = in.source<u32>().place;
    else input.predicate = in.source<bool>();
  }
  TruthTable first_table(in.integer()), second_table(in.integer());
  return [=](Warp& warp, Mask lanes) {
    Mask a = inputs[0].mask(warp), b = inputs[1].mask(warp), c = inputs[2].mask(warp);
    first.set_mask(warp, lanes, first_table(a, b, c));
    second.set_mask(warp, lanes, second_table(a, b, c));
  };
}

// SHF shifts the pair (high:low), and gives its low word, or with HI its high word.
Action funnel_shift(Decoder& in) {
  struct Type {
    u32 bits, sign;
  };
  Type type = in.choose<Type>({{"U32", {32, 0}}, {"S32", {32, ~0u}}, {"U64", {64, 0}}, {"S64", {64, ~0u}}});
  bool left = in.choose<bool>({{"L", true}, {"R", false}}), high_word = in.has("HI");
  u32 wrap = in.has("W") ? type.bits - 1 : ~0u;
  auto limit = [=](u32 count) { return std::min(count & wrap, type.bits); };
  if (left && high_word)
    return in.lanewise([=](u32 low, u32 count, u32 high) { return funnel_left(low, high, limit(count)); });
  if (left) return in.lanewise([=](u32 low, u32 count, u32) { return shift_left(low, limit(count)); });
  // Flipping a negative number before and after makes a logical shift an arithmetic one.
  auto sign_of = [=](u32 high) { return u32(i32(high) >> 31) & type.sign; };
  if (high_word) {
    return in.lanewise(
        [=](u32, u32 count, u32 high) { return shift_right(high ^ sign_of(high), limit(count)) ^ sign_of(high); });
  }
  return in.lanewise([=](u32 low, u32 count, u32 high) {
    u32 sign = sign_of(high);
    return funnel_right(low ^ sign, high ^ sign, limit(count)) ^ sign;
  });
}

// Each hexadecimal digit of the selector picks a byte of (high:low), or with its top bit that byte's sign.
Action permute(Decoder& in) {
  return in.lanewise([](u32 low, u32 selector, u32 high) {
    auto byte = [=](int place) {
      u32 digit = selector >> 4 * place;
      i32 on_top = (digit & 4 ? high : low) << (24 - 8 * (digit & 3));
      return u32(digit & 8 ? on_top >> 31 : on_top) >> 24 << 8 * place;
    };
    return byte(0) | byte(1) | byte(2) | byte(3);
  });
}

Action find_leading_one(Decoder& in) {
  bool is_signed = !in.has("U32"), as_shift = in.has("SH");
  return in.lanewise([=](u32 a) {
    if (is_signed && i32(a) < 0) a = ~a;
    return a == 0 ? ~0u : u32(as_shift ? __builtin_clz(a) : 31 - __builtin_clz(a));
  });
}

Action reverse_bits(Decoder& in) {
  return in.lanewise([](u32 a) {
    a = (a >> 1 & 0x55555555) | (a & 0x55555555) << 1;
    a = (a >> 2 & 0x33333333) | (a & 0x33333333) << 2;
    return __builtin_bswap32((a >> 4 & 0x0f0f0f0f) | (a & 0x0f0f0f0f) << 4);
  });
}

Action extend_low_bits(Decoder& in) {
  u32 wrap = in.has("W") ? 31 : ~0u, is_signed = !in.has("U32");
  return in.lanewise([=](u32 a, u32 count) {
    count = std::min(count & wrap, 32u);
    u32 sign = shift_left(is_signed, count - 1);
    return ((a & ~shift_left(~0u, count)) ^ sign) - sign;
  });
}

Action make_mask(Decoder& in) {
  u32 wrap = in.has("W") ? 31 : ~0u;
  return in.lanewise([=](u32 start, u32 count) { return shift_left(~shift_left(~0u, count & wrap), start & wrap); });
}

}  // namespace

Table bit_instructions() {
  return {
      {"BMSK", make_mask},
      {"BREV", reverse_bits},
      {"FLO", find_leading_one},
      {"LOP3", logic},
      {"PLOP3", predicate_logic},
      {"POPC", [](Decoder& in) { return in.lanewise([](u32 a) { return u32(__builtin_popcount(a)); }); }},
      {"PRMT", permute},
      {"SGXT", extend_low_bits},
      {"SHF", funnel_shift},
  };
}

}  // namespace sim::machine
