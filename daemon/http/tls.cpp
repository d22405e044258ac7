#include "daemon/http/tls.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <vector>

namespace gpucanary::http {
namespace {

constexpr std::size_t kMaxPemBytes = 1 << 20;

/// Refuses `setting` with OpenSSL's own reason, unless the call succeeded.
void expect_ssl(bool succeeded, const Setting& setting, std::string_view problem) {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  if (!succeeded) setting.refuse(reason != nullptr ? fmt::format("{} ({})", problem, reason) : std::string(problem));
}

/// PEM text, given in place as NAME or by path as NAME_file.
class Pem {
 public:
  static bool given(const Setting& section, const std::string& name) {
    return section.find(name) != nullptr || section.find(name + "_file") != nullptr;
  }

  Pem(const Setting& section, const std::string& name, const std::filesystem::path& folder)
      : source(section.find(name) != nullptr ? section.require(name) : section.require(name + "_file")) {
    if (source.key() == name) {
      if (section.find(name + "_file") != nullptr) source.refuse(fmt::format("give {0} or {0}_file, not both", name));
      text_ = source.text();
      return;
    }
    const std::filesystem::path path = folder / source.text();
    std::error_code error;
    const auto size = std::filesystem::file_size(path, error);
    if (error) source.refuse(fmt::format("cannot read {}: {}", path.string(), error.message()));
    if (size > kMaxPemBytes) source.refuse(fmt::format("{} is larger than the limit of 1 MiB", path.string()));
    std::ifstream file(path);
    if (!file) source.refuse(fmt::format("cannot read {}: {}", path.string(), std::strerror(errno)));
    text_.assign(std::istreambuf_iterator<char>(file), {});
  }

  std::vector<std::shared_ptr<X509>> certificates() const {
    std::vector<std::shared_ptr<X509>> found;
    const auto input = open();
    while (X509* next = PEM_read_bio_X509(input.get(), nullptr, no_passphrase, nullptr)) {
      found.emplace_back(next, X509_free);
    }
    const bool read_to_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    expect_ssl(read_to_end && !found.empty(), source, "expected certificates in PEM format");
    return found;
  }

  std::shared_ptr<EVP_PKEY> key() const {
    EVP_PKEY* found = PEM_read_bio_PrivateKey(open().get(), nullptr, no_passphrase, nullptr);
    expect_ssl(found != nullptr, source, "expected a private key in PEM format, with no passphrase");
    return {found, EVP_PKEY_free};
  }

  const Setting& source;

 private:
  /// Without it, OpenSSL would ask on the terminal.
  static int no_passphrase(char*, int, int, void*) { return -1; }
  std::shared_ptr<BIO> open() const {
    return {BIO_new_mem_buf(text_.data(), static_cast<int>(text_.size())), BIO_free};
  }

  std::string text_;
};

struct ClientPolicy {
  bool verify = false;
  std::vector<std::string> names;
};

bool has_alternative_name(X509* certificate, const std::string& name) {
  constexpr unsigned kExact = X509_CHECK_FLAG_NEVER_CHECK_SUBJECT | X509_CHECK_FLAG_NO_WILDCARDS;
  if (X509_check_ip_asc(certificate, name.c_str(), kExact) == 1) return true;
  const std::shared_ptr<GENERAL_NAMES> all(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)),
      GENERAL_NAMES_free);
  for (int i = 0; i < sk_GENERAL_NAME_num(all.get()); ++i) {
    const GENERAL_NAME* each = sk_GENERAL_NAME_value(all.get(), i);
    if (each->type != GEN_DNS && each->type != GEN_EMAIL && each->type != GEN_URI) continue;
    const auto* text = reinterpret_cast<const char*>(ASN1_STRING_get0_data(each->d.ia5));
    if (name == std::string_view(text, ASN1_STRING_length(each->d.ia5))) return true;
  }
  return false;
}

int admit_client(X509_STORE_CTX* store, void* context) {
  const auto& policy = *static_cast<const ClientPolicy*>(context);
  if (policy.verify && X509_verify_cert(store) != 1) return 0;
  const auto named = [&](const std::string& name) {
    return has_alternative_name(X509_STORE_CTX_get0_cert(store), name);
  };
  if (policy.names.empty() || std::ranges::any_of(policy.names, named)) return 1;
  X509_STORE_CTX_set_error(store, X509_V_ERR_CERT_REJECTED);
  return 0;
}

void set_identity(SSL_CTX* context, const Pem& chain, const Pem& key) {
  const auto certificates = chain.certificates();
  expect_ssl(SSL_CTX_use_certificate(context, certificates[0].get()) == 1, chain.source, "cannot use the certificate");
  for (std::size_t i = 1; i < certificates.size(); ++i) {
    expect_ssl(SSL_CTX_add1_chain_cert(context, certificates[i].get()) == 1, chain.source, "cannot use the chain");
  }
  expect_ssl(SSL_CTX_use_PrivateKey(context, key.key().get()) == 1 && SSL_CTX_check_private_key(context) == 1,
             key.source, "this is not the certificate's key");
}

void set_clients(SSL_CTX* context, ClientPolicy& policy, const Setting& section, const std::filesystem::path& folder) {
  const Setting* chosen = section.find("client_auth_type");
  const std::string type = chosen == nullptr
                               ? "NoClientCert"
                               : chosen->choice({"NoClientCert", "RequestClientCert", "RequireAnyClientCert",
                                                 "VerifyClientCertIfGiven", "RequireAndVerifyClientCert"});
  policy.verify = type.find("Verify") != std::string::npos;
  if (policy.verify || Pem::given(section, "client_ca")) {
    const Pem authorities(section, "client_ca", folder);
    if (!policy.verify) {
      authorities.source.refuse("no client is checked against it; set client_auth_type: RequireAndVerifyClientCert");
    }
    for (const auto& authority : authorities.certificates()) {
      expect_ssl(X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority.get()) == 1 &&
                     SSL_CTX_add_client_CA(context, authority.get()) == 1,
                 authorities.source, "cannot use the certificate");
    }
    // As in Go, each listed certificate is trusted, whether or not it is a root.
    X509_STORE_set_flags(SSL_CTX_get_cert_store(context), X509_V_FLAG_PARTIAL_CHAIN);
  }
  if (const Setting* names = section.find("client_allowed_sans")) {
    for (const Setting& name : names->items()) policy.names.push_back(name.text());
    if (policy.names.empty()) names->refuse("an empty list admits nobody; list the names, or remove the key");
    if (!policy.verify) names->refuse("anyone can claim a name; set client_auth_type: RequireAndVerifyClientCert");
  }
  if (type == "NoClientCert") return;
  const bool required = type.starts_with("Require") || !policy.names.empty();
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | (required ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0), nullptr);
  SSL_CTX_set_cert_verify_callback(context, admit_client, &policy);
}

void set_versions(SSL_CTX* context, const Setting& section) {
  const auto version = [&](std::string_view key, int otherwise) {
    const Setting* setting = section.find(key);
    if (setting == nullptr) return otherwise;
    return setting->choice({"TLS12", "TLS13"}) == "TLS12" ? TLS1_2_VERSION : TLS1_3_VERSION;
  };
  const int oldest = version("min_version", TLS1_2_VERSION);
  const int newest = version("max_version", TLS1_3_VERSION);
  if (oldest > newest) section.require("min_version").refuse("it is above max_version");
  expect_ssl(SSL_CTX_set_min_proto_version(context, oldest) == 1 && SSL_CTX_set_max_proto_version(context, newest) == 1,
             section, "cannot set the TLS versions");
}

void set_ciphers(SSL_CTX* context, const Setting& section) {
  std::vector<std::string> ciphers;
  const Setting* suites = section.find("cipher_suites");
  for (const Setting& suite : suites != nullptr ? suites->items() : std::span<const Setting>()) {
    const std::string_view name = OPENSSL_cipher_name(suite.text().c_str());
    if (name == "(NONE)") suite.refuse(fmt::format("unknown cipher suite '{}'; use its IANA name", suite.text()));
    // As in Go, the suites of TLS 1.3 are always on.
    if (!name.starts_with("TLS_")) ciphers.emplace_back(name);
  }
  const std::string list = ciphers.empty() ? "ECDHE+AESGCM:ECDHE+CHACHA20" : fmt::to_string(fmt::join(ciphers, ":"));
  expect_ssl(SSL_CTX_set_cipher_list(context, list.c_str()) == 1, section, "none of the cipher_suites can be used");
  const Setting* prefer = section.find("prefer_server_cipher_suites");
  if (prefer == nullptr || prefer->flag()) SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE);

  const Setting* curves = section.find("curve_preferences");
  if (curves == nullptr || curves->items().empty()) return;
  std::vector<std::string> groups;
  for (const Setting& curve : curves->items()) {
    const std::string name = curve.choice({"CurveP256", "CurveP384", "CurveP521", "X25519"});
    groups.push_back(name.starts_with("CurveP") ? "P-" + name.substr(6) : name);
  }
  const std::string group_list = fmt::to_string(fmt::join(groups, ":"));
  expect_ssl(SSL_CTX_set1_groups_list(context, group_list.c_str()) == 1, *curves, "name each curve once");
}

}  // namespace

std::shared_ptr<SSL_CTX> make_tls_context(const Setting& section, const std::filesystem::path& folder) {
  section.allow_only({"cert", "cert_file", "key", "key_file", "client_ca", "client_ca_file", "client_auth_type",
                      "client_allowed_sans", "min_version", "max_version", "cipher_suites",
                      "prefer_server_cipher_suites", "curve_preferences"});
  const auto policy = std::make_shared<ClientPolicy>();
  // The deleter keeps the policy alive for as long as the context points to it.
  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), [policy](SSL_CTX* done) { SSL_CTX_free(done); });
  expect_ssl(context != nullptr, section, "cannot start OpenSSL");
  // Scrapers keep their connection, so resumption would only add state.
  SSL_CTX_set_options(context.get(), SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context.get(), 0);
  const Pem chain(section, "cert", folder);
  set_identity(context.get(), chain, Pem(section, "key", folder));
  set_clients(context.get(), *policy, section, folder);
  set_versions(context.get(), section);
  set_ciphers(context.get(), section);
  return context;
}

}  // namespace gpucanary::http
