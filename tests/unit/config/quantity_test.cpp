#include "common/quantity.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "common/json.hpp"
#include "common/text.hpp"

namespace gpucanary {
namespace {

using namespace std::chrono_literals;

TEST(Quantity, ReadsDurationsAsPeopleWriteThem) {
  EXPECT_EQ(parse_duration("1.5s"), 1500ms);
  EXPECT_EQ(parse_duration(" 500 US "), 500us);
  EXPECT_EQ(parse_duration("1h30m"), 90min);
  EXPECT_EQ(parse_duration("1h 30 min"), 90min);
  EXPECT_EQ(parse_duration("2 days"), 48h);
  EXPECT_EQ(parse_duration("0"), 0s);
}

TEST(Quantity, RefusesWhatItCannotReadWhole) {
  for (const char* text : {"", "5", "5x", "-1s", "s", "1s2", "nan s", "1e30d", "1,5s", "5m extra"}) {
    EXPECT_EQ(parse_duration(text), std::nullopt) << text;
  }
  for (const char* text : {"", "16M", "1GiB2", "-1", "1e30", "MiB"}) EXPECT_EQ(parse_bytes(text), std::nullopt) << text;
  for (const char* text : {"", "1 2", "12abc", "inf", "1,000", "+-1"})
    EXPECT_EQ(parse_number(text), std::nullopt) << text;
}

TEST(Quantity, TellsBinarySizesFromDecimalOnes) {
  EXPECT_EQ(parse_bytes("16MiB"), 16U << 20);
  EXPECT_EQ(parse_bytes("16 mb"), 16'000'000U);
  EXPECT_EQ(parse_bytes("0.5Gi"), 512U << 20);
}

TEST(Quantity, PrintsInAUnitThatSuitsTheValue) {
  EXPECT_EQ(format_quantity(54.21e9, unit_of_metric("pcie_bandwidth_bytes_per_second")), "54.2 GB/s");
  EXPECT_EQ(format_quantity(1.9e-7, "seconds"), "0.19 us");
  EXPECT_EQ(format_quantity(-24e-6, "ratio"), "-24 ppm");
  EXPECT_EQ(format_quantity(0.003317, "ratio"), "0.332 %");
  EXPECT_EQ(format_quantity(0, "ratio"), "0 %");
  EXPECT_EQ(format_quantity(0, "seconds"), "0 s");
  EXPECT_EQ(format_quantity(3, unit_of_metric("pcie_replays_total")), "3");
}

TEST(Quantity, AUnitIsAWholeWordOfTheMetricsName) {
  EXPECT_EQ(unit_of_metric("lag_seconds_total"), "seconds");
  EXPECT_EQ(unit_of_metric("lag_milliseconds"), "");
}

RC_GTEST_PROP(Quantity, WhatIsFormattedParsesBack, ()) {
  const auto amount =
      *rc::gen::inRange<std::int64_t>(0, 1'000'000) * *rc::gen::element<std::int64_t>(1, 1000, 1 << 20, 1'000'000'000);
  RC_ASSERT(parse_duration(format_duration(Duration(amount))) == Duration(amount));
  RC_ASSERT(parse_bytes(format_bytes(static_cast<Bytes>(amount))) == static_cast<Bytes>(amount));
}

RC_GTEST_PROP(Printable, AnyBytesBecomeOneLineOfValidUtf8, (const std::string& bytes)) {
  const std::string text = printable(bytes, 20);
  RC_ASSERT(text.size() <= 20U);
  RC_ASSERT(Json::parse(Json(text).dump()) == text);
  RC_ASSERT(text.find_first_of("\n\r\033") == std::string::npos);
  RC_ASSERT(printable(text) == text);
}

}  // namespace
}  // namespace gpucanary
