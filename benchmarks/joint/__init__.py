"""The joint model beside missForest and sequential trees."""
