// Conversions between the number types. Their modifiers name the result's type before the source's.
#include "../decoder.h"
#include "narrow.h"

namespace sim::machine {
namespace {

enum class Float { half, brain, single, twice };

struct Integer {
  int bits;
  bool is_signed;
};

Float take_float_type(Decoder& in) {
  return in.choose<Float>({{"F16", Float::half}, {"BF16", Float::brain}, {"F32", Float::single}, {"F64", Float::twice}},
                          Float::single);
}

Integer take_integer_type(Decoder& in) {
  return in.choose<Integer>({{"S8", {8, true}},
                             {"U8", {8, false}},
                             {"S16", {16, true}},
                             {"U16", {16, false}},
                             {"S32", {32, true}},
                             {"U32", {32, false}},
                             {"S64", {64, true}},
                             {"U64", {64, false}}},
                            Integer{32, true});
}

// Calls make(source, widen), where widen turns a value of that source into a float or a double.
template <class Make>
Action with_float_source(Decoder& in, Float type, Make make) {
  if (type == Float::twice) return make(in.source<double>(), [](double value) { return value; });
  if (type == Float::single) return make(in.source<float>(), [](float value) { return value; });
  int shift = in.take_byte_offset();
  auto source = in.source<float>();
  source.keep = ~(~source.keep >> (16 - shift));  // the sign is that of the half
  source.flip >>= 16 - shift;
  return make(source,
              [=](float bits) { return NarrowFormat{type == Float::brain}.widen(bit_cast<u32>(bits) >> shift); });
}

// The action that rounds number(source) to a float type.
template <class From, class Number>
Action set_float(Float type, Target<u32> result, Source<From> source, Number number) {
  if (type == Float::twice)
    return lanewise([=](From x) { return double(number(x)); }, Target<double>{result.index}, source);
  if (type == Float::single)
    return lanewise([=](From x) { return bit_cast<u32>(canonical(number(x))); }, result, source);
  return lanewise([=](From x) { return NarrowFormat{type == Float::brain}.round(number(x)); }, result, source);
}

Action float_to_float(Decoder& in) {
  Float to = take_float_type(in), from = take_float_type(in);
  auto result = in.target<u32>();
  if (to == Float::half && from == Float::single && !in.has_any_modifier()) {
    return lanewise([](float x) { return NarrowFormat{false}.nearest(x); }, result, in.source<float>());
  }
  return in.in_float_mode(
      with_float_source(in, from, [&](auto source, auto widen) { return set_float(to, result, source, widen); }));
}

// Rounds two floats into the halves of one register, the first into the high one.
Action pack_floats(Decoder& in) {
  NarrowFormat format{in.has("BF16")};
  in.ignore({"F16", "F32", "PACK_AB"});
  if (!in.has_any_modifier())
    return in.lanewise([=](float a, float b) { return format.nearest(a) << 16 | format.nearest(b); });
  bool rectifies = in.has("RELU");
  auto round = [=](float value) { return format.round(rectifies && value < 0 ? 0 : value); };
  return in.in_float_mode(in.lanewise([=](float a, float b) { return round(a) << 16 | round(b); }));
}

// Reads the part of a register that a narrow integer lies in.
struct IntegerPart {
  Integer type;
  int shift;

  i64 operator()(u32 word) const {
    u32 on_top = word >> shift << (32 - type.bits);
    return type.is_signed ? i64(i32(on_top) >> (32 - type.bits)) : i64(on_top >> (32 - type.bits));
  }
};

Action integer_to_float(Decoder& in) {
  Float to = take_float_type(in);
  Integer from = take_integer_type(in);
  auto result = in.target<u32>();
  IntegerPart part{from, in.take_byte_offset()};
  auto same = [](auto value) { return value; };
  if (from.bits == 64 && from.is_signed) return in.in_float_mode(set_float(to, result, in.source<i64>(), same));
  if (from.bits == 64) return in.in_float_mode(set_float(to, result, in.source<u64>(), same));
  if (from.bits == 32 && !from.is_signed) return in.in_float_mode(set_float(to, result, in.source<u32>(), same));
  return in.in_float_mode(set_float(to, result, in.source<u32>(), [=](u32 word) { return i32(part(word)); }));
}

using Rounding = double (*)(double);

Rounding take_rounding(Decoder& in) {
  in.ignore({"NTZ"});  // NaN to zero, which is what float_to_integer does where this appears
  return in.choose<Rounding>({{"TRUNC", std::trunc}, {"FLOOR", std::floor}, {"CEIL", std::ceil}},
                             Rounding(std::nearbyint));
}

u64 clamp_to(Integer type, double whole) {
  double beyond = 2 * double(u64(1) << (type.bits - 1 - type.is_signed));
  u64 most = ~u64(0) >> (64 - type.bits + type.is_signed);
  if (whole >= beyond) return most;
  if (type.is_signed) return whole <= -beyond ? ~most : u64(i64(whole));
  return whole <= 0 ? 0 : u64(whole);
}

Action float_to_integer(Decoder& in) {
  Integer to = take_integer_type(in);
  Float from = take_float_type(in);
  Rounding round = take_rounding(in);
  u64 for_nan = to.bits == 64 || from == Float::twice ? u64(1) << (to.bits - 1) : 0;
  auto result = in.target<u32>();
  return in.in_float_mode(with_float_source(in, from, [&](auto source, auto widen) {
    auto convert = [=](auto bits) {
      double value = widen(bits);
      return value != value ? for_nan : clamp_to(to, round(value));
    };
    return to.bits == 64 ? lanewise(convert, Target<u64>{result.index}, source) : lanewise(convert, result, source);
  }));
}

// F2IP d, a, b, c puts a in byte 1 and b in byte 0, under the low half of c.
Action pack_floats_as_bytes(Decoder& in) {
  Integer to = in.choose<Integer>({{"S8", {8, true}}, {"U8", {8, false}}});
  in.ignore({"F32"});
  Rounding round = take_rounding(in);
  auto byte = [=](float value) { return value != value ? 0u : u8(clamp_to(to, round(value))); };
  return in.lanewise([=](float a, float b, u32 c) { return c << 16 | byte(a) << 8 | byte(b); });
}

Action round_to_whole(Decoder& in) {
  Float type = take_float_type(in);
  Rounding round = take_rounding(in);
  auto result = in.target<u32>();
  return in.in_float_mode(with_float_source(in, type, [&](auto source, auto widen) {
    return set_float(type, result, source, [=](auto bits) { return round(widen(bits)); });
  }));
}

Action saturate_integer(Decoder& in) {
  Integer to = take_integer_type(in);
  if (!in.has("S32") || !in.has("SAT")) throw Unsupported{"an unknown variant of I2I"};
  return in.lanewise([=](i32 value) { return u32(clamp_to(to, value)); });
}

}  // namespace

Table conversion_instructions() {
  return {
      {"F2F", float_to_float},  {"F2FP", pack_floats},     {"F2I", float_to_integer},  {"F2IP", pack_floats_as_bytes},
      {"FRND", round_to_whole}, {"I2F", integer_to_float}, {"I2FP", integer_to_float}, {"I2I", saturate_integer},
  };
}

}  // namespace sim::machine
