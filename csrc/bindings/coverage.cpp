// neuri.coverage._native; _native.pyi documents it.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <filesystem>
#include <system_error>

#include "coverage/collector.h"
#include "coverage/site_set.h"

namespace py = pybind11;
using neuri::coverage::Collector;
using neuri::coverage::Site;
using neuri::coverage::Sites;
using neuri::coverage::SiteSet;
using neuri::runtime::Module;
using std::filesystem::path;

namespace {

template <typename T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <typename T>
std::span<const T> view(const Array<T>& array) {
  return {array.data(), static_cast<size_t>(array.size())};
}

py::object to_array(const Sites& sites) {
  // Most cases reach nothing new, and making an array costs more than finding that out.
  static const py::handle empty = Array<Site>(0).release();
  if (sites.empty()) return py::reinterpret_borrow<py::object>(empty);
  return Array<Site>(static_cast<py::ssize_t>(sites.size()), sites.data());
}

template <void (Collector::*Method)(std::span<const Site>)>
void with_sites(Collector& collector, const Array<Site>& sites) {
  (collector.*Method)(view(sites));
}

std::optional<std::string> arm(
    Collector& collector,
    std::vector<std::tuple<path, Array<uint32_t>, Array<uint8_t>, bool>> files) {
  std::vector<Module> modules;
  for (auto& [file, addresses, bytes, has_edges] : files) {
    if (addresses.size() != bytes.size()) throw py::value_error("each site needs its first byte");
    modules.push_back({file.string(), view(addresses), view(bytes), has_edges});
    // The signal handler reads them even after the interpreter has ended.
    addresses.release();
    bytes.release();
  }
  return collector.arm(modules);
}

std::shared_ptr<SiteSet> open_set(const path& file) {
  return std::make_shared<SiteSet>(std::filesystem::absolute(file).string());
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const std::system_error& error) {
      py::set_error(PyExc_OSError, py::make_tuple(error.code().value(), error.what()));
    }
  });

  module.attr("PYTHON_SITES") = neuri::coverage::kPythonSites;
  module.attr("KERNEL_SITES") = neuri::coverage::kKernelSites;

  py::class_<SiteSet, std::shared_ptr<SiteSet>>(module, "SiteSet")
      .def(py::init(&open_set), py::arg("path"))
      .def_static(
          "create",
          [](const path& file, Site native_sites) {
            SiteSet::create(file.string(), native_sites);
            return open_set(file);
          },
          py::arg("path"), py::arg("native_sites"))
      .def("__reduce__",
           [](const SiteSet& set) {
             return py::make_tuple(py::type::of<SiteSet>(), py::make_tuple(set.path()));
           })
      .def_property_readonly("native_sites", &SiteSet::native_sites)
      .def_property_readonly("native_count", &SiteSet::native_count)
      .def_property_readonly("python_count", &SiteSet::python_count)
      .def_property_readonly("kernel_count", &SiteSet::kernel_count)
      .def("count_below", &SiteSet::count_below)
      .def("__len__", &SiteSet::size)
      .def("__contains__", [](const SiteSet& set,
                              Site site) { return site < set.capacity() && set.contains(site); })
      .def("claim",
           [](SiteSet& set, const Array<Site>& sites) { return to_array(set.claim(view(sites))); })
      .def("sites", [](const SiteSet& set) { return to_array(set.sites()); });

  py::class_<Collector, std::unique_ptr<Collector, py::nodelete>>(module, "Collector")
      .def(py::init<std::shared_ptr<SiteSet>, bool>(), py::arg("seen").none(false),
           py::arg("direct") = false)
      .def_property_readonly(
          "native_sites",
          [](const Collector& collector) { return collector.seen().native_sites(); })
      .def("arm", &arm)
      .def("arm_loaded", &Collector::arm_loaded)
      .def_property_readonly("armed_modules", &Collector::armed_modules)
      .def("close", &Collector::close)
      .def("reclaim_signal", &Collector::reclaim_signal)
      .def("prepare_fork", &Collector::prepare_fork)
      .def("take", [](Collector& collector) { return to_array(collector.take()); })
      .def("take_all", [](Collector& collector) { return to_array(collector.take_all()); })
      .def("record", &with_sites<&Collector::record>)
      .def("rearm", &with_sites<&Collector::rearm>)
      .def("reopen", &with_sites<&Collector::reopen>);
}
