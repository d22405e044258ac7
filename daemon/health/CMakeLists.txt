gpucanary_library(gpucanary_health
  SOURCES baseline.cpp json.cpp ledger.cpp ledger_inventory.cpp ledger_probes.cpp ledger_telemetry.cpp link.cpp
          telemetry_checks.cpp verdict.cpp yardsticks.cpp
  USES gpucanary_config gpucanary_process spdlog::spdlog)
